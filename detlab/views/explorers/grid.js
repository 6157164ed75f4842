// One page of a table. Every text goes in as textContent, so none of it can be markup.
function element(tag, className, text, onActivate) {
  const node = document.createElement(tag);
  node.className = className;
  if (text !== undefined) node.textContent = text;
  if (onActivate) node.addEventListener("click", onActivate);
  return node;
}

function render({ model, el }) {
  el.classList.add("dl-grid", "mathjax_ignore", "tex2jax_ignore");
  const draw = () => {
    const page = model.get("page");
    const hadFocus = el.contains(document.activeElement);
    const bar = element("div", "dl-grid-bar");
    bar.append(element("span", "dl-grid-title", page.title), element("span", "dl-faint", page.range));
    for (const [step, mark, name] of [[-1, "\u2039", "previous page"], [1, "\u203a", "next page"]]) {
      const button = element("button", "", mark, () => model.send({ turn: step }));
      button.title = name;
      button.disabled = !page.can_turn[(step + 1) / 2];
      bar.append(button);
    }
    const table = element("table", "");
    const head = table.createTHead().insertRow();
    page.header.forEach((name, column) => {
      const arrow = page.sorted_by === column ? (page.descending ? " \u25be" : " \u25b4") : "";
      const sort = page.sortable[column] ? () => model.send({ sort: column }) : undefined;
      const style = (page.numeric[column] ? "dl-number" : "") + (sort ? " dl-sortable" : "");
      head.append(element("th", style, name + arrow, sort));
    });
    const body = table.createTBody();
    page.rows.forEach((cells, row) => {
      const line = element("tr", page.marks[row], undefined, () => model.send({ row }));
      line.setAttribute("aria-selected", row === page.selected);
      line.tabIndex = 0;
      line.addEventListener("keydown", (event) => {
        const step = { Enter: 0, ArrowDown: 1, ArrowUp: -1 }[event.key];
        if (step === undefined) return;
        event.preventDefault();
        event.stopPropagation();
        model.send({ row: row + step });
      });
      cells.forEach((text, column) => {
        const style = page.numeric[column] ? "dl-number" : text.length > 20 ? "dl-long" : "";
        line.append(element("td", style, text));
      });
      body.append(line);
    });
    const frame = element("div", "dl-grid-frame");
    frame.append(page.rows.length ? table : element("div", "dl-faint", page.empty));
    el.replaceChildren(bar, frame);
    if (hadFocus) body.rows[page.selected]?.focus({ preventScroll: true });
  };
  model.on("change:page", draw);
  draw();
  return () => model.off("change:page", draw);
}

export default { render };
