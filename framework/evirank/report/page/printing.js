// A table that is too wide for A4 gets copies for print, each with its names and some of its columns.
function splitForPrint(table) {
  const SMALL_FROM = 95, MOST = 122, LONGEST_NAME = 22, PADDING = 2; // In digits' widths.
  let rows = [...table.rows].map((row) => [...row.cells]), header = table.tHead !== null;
  const need = (cell) => {
    const pieces = cell.matches("th, .name, .tone-name") ? cell.textContent.split(/\s/) : [...cell.childNodes].map((node) => node.textContent.trim());
    return PADDING + Math.min(LONGEST_NAME, Math.max(0, ...pieces.map((piece) => piece.length - (piece.split(/[ .,()]/).length - 1) / 2))) + (cell.querySelector(".bar") ? 10 : 0);
  };
  const widths = () => rows[0].map((_, at) => rows.reduce((most, row) => Math.max(most, row[at] ? need(row[at]) : 0), 0));
  const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
  const whole = rows.length ? sum(widths()) : 0;
  table.classList.toggle("small", whole > SMALL_FROM);
  if (whole <= MOST || table.matches(".prose") || table.closest(".explorer")) return;

  const diagonal = [...table.querySelectorAll(".tone-name")].map((cell) => cell.textContent);
  if (!header && diagonal.length === rows.length) { // Each part needs the names that the diagonal had.
    const named = (text, scope) => html("th", { scope, class: scope === "row" ? "name" : "" }, text);
    rows = [[named("", "row"), ...diagonal.map((name) => named(name, "col"))], ...rows.map((row, at) => [named(diagonal[at], "row"), ...row])];
    header = true;
  }
  const sizes = widths(), names = rows[0].filter((cell) => cell.matches(".name")).length;
  const room = MOST - sum(sizes.slice(0, names)), columns = [...sizes.keys()].slice(names);
  const each = Math.max(1, Math.floor(room / Math.max(...sizes.slice(names))));
  const parts = Math.ceil(columns.length / each), size = Math.ceil(columns.length / parts);
  const copies = Array.from({ length: parts }, (_, part) => {
    const kept = columns.slice(part * size, (part + 1) * size);
    const lines = rows.map((row) => html("tr", {}, ...row.filter((_, at) => at < names || kept.includes(at)).map((cell) => cell.cloneNode(true))));
    return html("table", { class: `${table.className} for-print` },
      html("caption", {}, `Part ${part + 1} of ${parts}`), html("thead", {}, ...lines.splice(0, header ? 1 : 0)), html("tbody", {}, ...lines));
  });
  table.classList.toggle("for-screen", parts > 0);
  table.after(...copies);
}
