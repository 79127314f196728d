const { specs, pictures } = JSON.parse(document.getElementById("data").textContent);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
document.body.classList.add("scripted");

// Charts are drawn one at a time, and only in open sections, so that a large report opens at once.
let drawing = Promise.resolve();
function draw(section) {
  for (const element of all(".chart:not([data-queued])", section)) {
    if (element.closest("details:not([open]), [hidden]")) continue;
    element.dataset.queued = "";
    drawing = drawing.then(async () => {
      const { kind, columns, rows, x, y } = pictures[element.dataset.picture];
      const spec = JSON.parse(JSON.stringify(specs[kind]), (_, value) => (value === "$x" ? x : value === "$y" ? y : value));
      spec.datasets = { rows: rows.map((row) => Object.fromEntries(columns.map((name, at) => [name, row[at]]))) };
      spec.width = element.clientWidth || 340;
      if (spec.height === "container") spec.height = element.clientHeight;
      if (spec.height.step) spec.height = spec.height.step * new Set(spec.datasets.rows.map((row) => row.label)).size;
      const marks = element.appendChild(document.createElement("div"));
      marks.ariaHidden = true; // a screen reader gets the caption and the tables
      await window.vegaEmbed(marks, spec, { mode: "vega-lite", actions: false, renderer: "svg", logLevel: 1 });
      await new Promise((resume) => setTimeout(resume));
    }).catch(console.error);
  }
}
for (const section of all("details")) section.addEventListener("toggle", () => draw(section));
addEventListener("beforeprint", () => all("details").forEach((section) => (section.open = true)));

// What the reader chose is in the address, so that a reload or a shared link shows the same.
const chosen = new URLSearchParams(location.search);
function remember(name, value) {
  value ? chosen.set(name, value) : chosen.delete(name);
  history.replaceState(null, "", Object.assign(new URL(location), { search: chosen }));
}

for (const select of all(".answer select")) {
  const show = () => all(".from", select.closest(".answer")).forEach((from, at) => (from.hidden = at !== select.selectedIndex));
  select.selectedIndex = Math.max([...select.options].findIndex((option) => option.value === chosen.get(select.name)), 0);
  select.addEventListener("change", () => {
    show();
    remember(select.name, select.selectedIndex && select.value);
  });
  show();
}

const [filter, onlyRegressed] = all(".filter input");
filter.value = chosen.get("filter") ?? "";
onlyRegressed.checked = chosen.has("regressed");
const gridRows = new Map(all("[data-line]").map((row) => [row.dataset.line, row]));
// `kept` is the section that a link leads into, which shows whatever the filter says.
function applyFilter(kept) {
  const sections = all("details.line");
  let shown = 0;
  for (const section of sections) {
    const named = section.dataset.model.toLowerCase().includes(filter.value.trim().toLowerCase());
    const matches = named && (!onlyRegressed.checked || "regressed" in section.dataset);
    gridRows.get(section.id).hidden = !matches;
    section.hidden = !matches && section !== kept;
    shown += matches;
  }
  document.getElementById("shown").textContent = `${shown} of ${sections.length} shown`;
  document.getElementById("filtered").hidden = shown === sections.length;
  draw(document);
}
document.querySelector(".filter").hidden = false;
document.querySelector(".filter").addEventListener("input", () => {
  remember("filter", filter.value);
  remember("regressed", onlyRegressed.checked && "only");
  applyFilter();
});

function reveal(hash, scroll) {
  const target = document.getElementById(hash.slice(1));
  for (let around = target?.closest("details"); around; around = around.parentElement.closest("details")) around.open = true;
  applyFilter(target?.closest("details.line"));
  if (scroll && target?.closest("details")) {
    target.scrollIntoView();
    // Charts above the target push it down as they are drawn.
    const position = scrollY;
    drawing.then(() => scrollY === position && location.hash === hash && target.scrollIntoView());
  }
}
// A click, unlike `hashchange`, is also seen when the address already names the link's target.
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) reveal(link.hash, false);
});
addEventListener("hashchange", () => reveal(location.hash, true));
// A reload would go back to the old position, at which the charts above the target were already drawn.
if (performance.getEntriesByType("navigation")[0]?.type === "reload" && location.hash) {
  addEventListener("load", () => setTimeout(() => reveal(location.hash, true)));
}
reveal(location.hash, true);

for (const table of all("table[data-sortable]")) {
  const heads = all("thead th", table);
  heads.forEach((head, column) => {
    const button = document.createElement("button");
    button.append(...head.childNodes);
    head.append(button);
    button.addEventListener("click", () => {
      const sign = head.ariaSort === "descending" ? 1 : -1;
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      const order = (a, b) =>
        "value" in a.dataset
          ? a.dataset.value - b.dataset.value
          : a.textContent.localeCompare(b.textContent, "en", { numeric: true });
      table.tBodies[0].append(...all("tbody tr", table).sort((a, b) => sign * order(a.cells[column], b.cells[column])));
    });
  });
}
