// Shows the HTML that the kernel draws, and sends back what is done to it. It keeps no state of
// its own. An element says what it does in data-click, data-change, data-submit, data-step or
// data-plot, and that text goes back to the kernel as it came.
const DRAG_PIXELS = 5;
const TYPING_MS = 200;
const SLOW_MS = 4000;

// Changing only what differs keeps the focus, the scrolling and a half-typed number.
function patch(old, fresh) {
  const nodes = [...fresh.childNodes];
  while (old.childNodes.length > nodes.length) old.lastChild.remove();
  nodes.forEach((node, i) => {
    const own = old.childNodes[i];
    if (!own) return old.append(node);
    if (own.nodeName !== node.nodeName || own.dataset?.key !== node.dataset?.key)
      return own.replaceWith(node);
    if (own.nodeType !== Node.ELEMENT_NODE) return void (own.data === node.data || (own.data = node.data));
    const typing = own === document.activeElement && own.type === "text" && own.dataset.change;
    const newValue = own.getAttribute("value") !== node.getAttribute("value");
    for (const name of own.getAttributeNames()) if (!node.hasAttribute(name)) own.removeAttribute(name);
    for (const { name, value } of node.attributes)
      if (own.getAttribute(name) !== value) own.setAttribute(name, value);
    patch(own, node);
    if (own.type === "checkbox") own.checked = node.checked;
    else if (newValue && !typing) own.value = node.getAttribute("value");
  });
}

function render({ model, el }) {
  const [page, notice] = [document.createElement("div"), document.createElement("div")];
  notice.className = "dl-status";
  el.classList.add("dl-explorer");
  el.append(notice, page);
  let waiting, typed, reveal;

  const draw = () => {
    const fresh = document.createElement("template");
    fresh.innerHTML = model.get("html");
    const rows = page.contains(document.activeElement) && document.activeElement.closest("[data-step]");
    patch(page, fresh.content);
    if (rows) rows.querySelector('[aria-selected="true"]')?.focus({ preventScroll: true });
  };
  // Emptying the page also brings back the still picture, which the page hides.
  const end = () => {
    clearTimeout(waiting);
    page.replaceChildren();
    notice.className = "dl-notice";
    notice.textContent = "The kernel of this explorer is gone. Run the cell again.";
  };
  const send = (action, ...given) => {
    clearTimeout(waiting);
    const slow = "Waiting for the kernel, which is busy or gone.";
    waiting = setTimeout(() => (notice.textContent = slow), SLOW_MS);
    try {
      model.send({ action, given });
    } catch {
      end();
    }
  };
  const answered = () => {
    clearTimeout(waiting);
    notice.textContent = "";
    if (reveal) page.querySelector(".dl-answer")?.scrollIntoView({ block: "nearest" });
    reveal = false;
  };
  const on = (type, name, act) =>
    page.addEventListener(type, (event) => {
      const node = event.target.closest(`[data-${name}]`);
      if (!node) return;
      const top = node.getBoundingClientRect().top - el.getBoundingClientRect().top;
      el.style.setProperty("--dl-used", `${top}px`);
      act(node.dataset[name], node, event);
    });

  on("click", "click", (action) => send(action));
  on("input", "change", (action, node) => {
    const value = node.type === "checkbox" ? node.checked : node.value;
    clearTimeout(typed);
    if (node.type === "text") typed = setTimeout(send, TYPING_MS, action, value);
    else send(action, value);
  });
  on("submit", "submit", (action, form, event) => {
    event.preventDefault();
    send(action, ...new FormData(form).values());
  });
  // A notebook takes these keys for itself. All others, such as Ctrl+S, are left to it.
  page.addEventListener("keydown", (event) => {
    const [node, step] = [event.target, { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (event.shiftKey || event.ctrlKey || event.metaKey) return;
    if (step && node.parentNode.dataset.step) send(node.parentNode.dataset.step, step);
    else if (event.key !== "Enter") return;
    else if (node.form) node.form.requestSubmit();
    else node.click();
    event.preventDefault();
    event.stopPropagation();
  });
  on("pointerdown", "plot", (action, plot, down) => {
    if (down.button) return;
    const box = plot.getBoundingClientRect();
    const x = (event) => Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
    const dragged = (event) => Math.abs(event.clientX - down.clientX) > DRAG_PIXELS;
    const band = document.createElement("div");
    band.className = "dl-band";
    plot.setPointerCapture(down.pointerId);
    plot.onpointermove = (event) => {
      if (!dragged(event) || !("zooms" in plot.dataset)) return band.remove();
      band.style.left = `${100 * Math.min(x(down), x(event))}%`;
      band.style.width = `${100 * Math.abs(x(event) - x(down))}%`;
      plot.append(band);
    };
    plot.onpointerup = (event) => {
      reveal = !band.isConnected;
      send(action, x(down), (down.clientY - box.top) / box.height, reveal ? null : x(event));
    };
    plot.onlostpointercapture = () => {
      band.remove();
      plot.onpointermove = plot.onpointerup = null;
    };
  });

  // A restart is announced, but a shutdown is not: only a manager that names its kernel shows it.
  const kernel = model.widget_manager?.kernel;
  const watch = setInterval(() => kernel?.isDisposed && end(), 1000);
  model.on("comm_live_update", end);
  model.on("change:html", draw);
  model.on("msg:custom", answered);
  draw();
  return () => clearInterval(watch);
}

export default { render };
