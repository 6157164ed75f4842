// Runs inside the target: finds symbols, and attaches the hooks of agent.c. This text never
// changes. Names and plans reach it as data.

const windows = Process.platform === "windows";
const kept = []; // what native code points to, which must not be collected
const symbolTables = new Map();
const threadNames = new Map();
let agent, ring, started;

function symbolsOf(module) {
  const key = module.path + module.base;
  if (!symbolTables.has(key)) {
    const defined = (s) => s.name && s.type !== "section" && s.type !== "tls" && s.type !== "file" &&
      s.address.compare(module.base) > 0 && (windows || s.section);
    symbolTables.set(key, module.enumerateSymbols().filter(defined));
  }
  return symbolTables.get(key);
}

const isNamed = (module, name) => windows
  ? module.name.toLowerCase() === name.toLowerCase()
  : module.name === name || module.name.startsWith(name + ".");
const offsetText = (base, address) => "+0x" + address.sub(base).toString(16);

// Only a symbol whose size reaches the address names it: the nearest one may be another function.
function describe(address, inside = address) {
  const module = Process.findModuleByAddress(inside);
  if (module === null) return "(no module)";
  const symbol = symbolsOf(module).find(
    (s) => s.size && s.address.compare(inside) <= 0 && s.address.add(s.size).compare(inside) > 0);
  return symbol ? symbol.name + offsetText(symbol.address, address)
    : module.name + offsetText(module.base, address);
}

function symbolsNamed(place, modules) {
  const matches = (s) => s.name === place.symbol || place.mangled.some((m) => s.name.startsWith(m));
  for (const module of modules) {
    const own = symbolsOf(module).filter(matches);
    // Asking the loader would keep a late library loaded after the target has let it go.
    const exported = started && !windows ? null : module.findExportByName(place.symbol);
    if (exported !== null) return [{ address: exported, size: own.find((s) => s.address.equals(exported))?.size }];
    const found = own.length ? own : module.enumerateExports().filter(matches);
    if (found.length) return [...new Map(found.map((s) => [s.address.toString(), s])).values()];
  }
  const debug = place.module ? null : DebugSymbol.fromName(place.symbol);
  return debug?.name && !debug.address.isNull() ? [debug] : [];
}

// A place is a module, a symbol or a symbol in a module, and an offset from it.
function find(place, loaded = Process.enumerateModules()) {
  const modules = place.module ? loaded.filter((m) => isNamed(m, place.module)) : loaded;
  if (!modules.length) return { problem: "not loaded" };
  const whole = place.symbol ? place.offset && loaded.find((m) => isNamed(m, place.symbol)) : modules[0];
  if (whole && place.offset >= whole.size) return { problem: "outside" };
  const found = whole ? [{ address: whole.base }] : symbolsNamed(place, modules);
  if (!found.length) return { problem: "missing", names: symbolsOf(modules[0]).map((s) => s.name) };
  if (found.length > 1) {
    const module = Process.getModuleByAddress(found[0].address);
    return { problem: "ambiguous", names: found.map((s) => module.name + offsetText(module.base, s.address)) };
  }
  const address = found[0].address.add(place.offset);
  const protection = Process.findRangeByAddress(address)?.protection ?? "";
  return { address, code: protection.includes("x"), size: place.offset ? 0 : found[0].size ?? 0 };
}

function native(name, result, args) {
  const abi = windows && Process.arch === "ia32" ? "stdcall" : "default";
  return new NativeFunction(Module.getGlobalExportByName(name), result, args, abi);
}

function mapped(name, size) {
  if (windows) {
    const handle = native("OpenFileMappingW", "pointer", ["uint", "int", "pointer"])(2, 0, Memory.allocUtf16String(name));
    const view = native("MapViewOfFile", "pointer", ["pointer", "uint", "uint", "uint", "size_t"])(handle, 2, 0, 0, size);
    native("CloseHandle", "int", ["pointer"])(handle);
    return view;
  }
  const file = native("open", "int", ["pointer", "int"])(Memory.allocUtf8String(name), 2);
  const view = native("mmap", "pointer", ["pointer", "size_t", "int", "int", "int", "long"])(NULL, size, 3, 1, file, 0);
  native("close", "int", ["int"])(file);
  return view.add(1).isNull() ? NULL : view;
}

function code(bytes) {
  const page = Memory.alloc(Process.pageSize);
  Memory.patchCode(page, bytes.length, (at) => at.writeByteArray(bytes));
  kept.push(page);
  return page;
}

function compiled(source) {
  const nameOf = new NativeCallback((address, jumpedFrom) => {
    // After a jump out of a hooked function, the return address is Frida's.
    const tail = !jumpedFrom.isNull() && !Process.findModuleByAddress(address);
    const text = Memory.allocUtf8String(tail ? describe(jumpedFrom) : describe(address, address.sub(1)));
    threadNames.set(Process.getCurrentThreadId(), text);
    return text;
  }, "pointer", ["pointer", "pointer"]);
  const symbols = {
    state: Memory.alloc(256),
    name_of: nameOf,
    memcmp: Module.getGlobalExportByName("memcmp"),
    // 32-bit code returns floats in st0: mov eax, [esp+4]; fst [eax]; ret
    top_float: code([0x8b, 0x44, 0x24, 0x04, 0xd9, 0x10, 0xc3]),
    top_double: code([0x8b, 0x44, 0x24, 0x04, 0xdd, 0x10, 0xc3]),
  };
  kept.push(symbols);
  return new CModule(source, symbols);
}

// Gives what is wrong, if anything.
function install(use, found, block) {
  if (found.problem) return found;
  if (use.action === "read") {
    try {
      found.address.readByteArray(use.size);
    } catch {
      return { problem: "unreadable" };
    }
    block.add(use.at).writePointer(found.address);
    return null;
  }
  if (!found.code) return { problem: "not code" };
  try {
    use.listener = use.action === "tick" ? Interceptor.attach(found.address, agent.on_tick)
      : Interceptor.attach(found.address, { onEnter: agent.on_entry, onLeave: agent.on_return }, block.add(use.at));
  } catch (error) {
    return { problem: "refused", names: [error.message] };
  }
  return null;
}

function watchTheEnd() {
  const exit = Module.findGlobalExportByName(windows ? "RtlExitUserProcess" : "_exit");
  if (exit !== null) Interceptor.attach(exit, agent.on_exit);
  const fork = Module.findGlobalExportByName("fork");
  if (fork !== null) Interceptor.attach(fork, { onLeave: agent.after_fork });
  const fault = new NativeFunction(agent.fault, "void", ["pointer"]);
  Process.setExceptionHandler(({ type, address }) => {
    if (type !== "system") fault(Memory.allocUtf8String(`${type.replace("-", " ")} at ${describe(address)}`));
    return false;
  });
}

function followModules(uses, block) {
  const forgetCallers = new NativeFunction(agent.forget_callers, "void", []);
  const inModule = (module) => uses.filter((u) => u.place.module && isNamed(module, u.place.module));
  kept.push(Process.attachModuleObserver({
    onAdded(module) {
      for (const use of inModule(module).filter((u) => !u.installed)) {
        send({ use: uses.indexOf(use), ...install(use, find(use.place, [module]), block) });
        use.installed = true;
      }
      Interceptor.flush();
    },
    onRemoved(module) {
      forgetCallers();
      for (const use of inModule(module)) {
        if (use.action === "read") block.add(use.at).writePointer(NULL);
        use.listener?.detach();
        use.installed = false;
      }
    },
  }));
}

rpc.exports = {
  about: () => ({ arch: Process.arch, platform: Process.platform, path: Process.mainModule.path }),
  find: (place) => find(place),
  // Gives a problem, or null, for each use of a place.
  start(source, shared, plan, bytes) {
    ring = mapped(shared.name, shared.size);
    if (ring.isNull()) throw new Error("it may not open the memory that detlab shares with it");
    const block = Memory.alloc(bytes.byteLength);
    block.writeByteArray(bytes);
    kept.push(block);
    agent = compiled(source);
    new NativeFunction(agent.start, "void", ["pointer", "pointer", "pointer", "pointer"])(
      ring, ring.add(shared.data), block.add(plan.tick), block.add(plan.hashed));
    if (plan.uses.some((use) => use.action === "tick")) new NativeFunction(agent.count_ticks, "void", [])();
    const problems = plan.uses.map((use) => {
      const problem = install(use, find(use.place), block);
      use.installed = problem === null;
      return problem;
    });
    started = true;
    watchTheEnd();
    followModules(plan.uses, block);
    Interceptor.flush();
    return problems;
  },
  // If detlab is gone, the target must not wait for it. A program's exit also comes here.
  dispose(reason) {
    if (reason === "unload" && ring && !ring.isNull()) ring.add(8).writeU32(1);
  },
};
