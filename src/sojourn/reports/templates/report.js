"use strict";
const byId = (id) => document.getElementById(id);
const counted = (number) => number.toLocaleString("en");

// Names reach the page only as textContent, so they stay text.
function fill(table, rows) {
  const headers = table.tHead.rows[0].cells;
  table.tBodies[0].replaceChildren();
  for (const row of rows) {
    const line = table.tBodies[0].insertRow();
    row.forEach((textContent, at) => Object.assign(line.insertCell(), { textContent, className: headers[at].className }));
  }
}

async function startTable() {
  const bytes = Uint8Array.from(atob(byId("columns").textContent), (letter) => letter.charCodeAt(0));
  const columns = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  const table = byId("states"), search = byId("search"), page = table.tBodies[0].rows.length;
  const names = columns.filter((_, at) => table.tHead.rows[0].cells[at].textContent.match(/^State|action$/));
  const keys = columns[0].map((_, at) => names.map((column) => column[at]).join("\n").toLowerCase());
  let limit = page;

  function show() {
    const wanted = search.value.trim().toLowerCase(), exact = [], partial = [];
    keys.forEach((key, at) => key.includes(wanted) && (columns[0][at].toLowerCase() === wanted ? exact : partial).push(at));
    const found = exact.concat(partial), shown = found.slice(0, limit);
    fill(table, shown.map((at) => columns.map((column) => column[at])));
    byId("count").textContent = found.length ? `Showing ${counted(shown.length)} of ${counted(found.length)}.` : "Nothing matches.";
    byId("more").hidden = shown.length === found.length;
  }
  search.addEventListener("input", () => { limit = page; show(); });
  byId("more").addEventListener("click", () => { limit *= 2; show(); });
  search.parentElement.hidden = false;
  show();
}

function startSlider() {
  const stops = JSON.parse(byId("stops").textContent), slider = byId("discount");

  function show() {
    const stop = stops[slider.value];
    const some = stop.count > stop.changes.length ? `, of which these ${stop.changes.length} matter most` : "";
    const verdict = stop.count
      ? `The best action differs in ${counted(stop.count)} state${stop.count > 1 ? "s" : ""}${some}:`
      : "The recommendation stands.";
    byId("discount-shown").textContent = stop.discount + (stop.now ? " (as assumed)" : "");
    slider.setAttribute("aria-valuetext", stop.discount);
    byId("outcome").textContent = `The best value is ${stop.value}. ${stop.range ?? ""} ${verdict}`;
    [...byId("bands").children].forEach((band, at) => band.classList.toggle("active", at === stop.band));
    byId("changes").hidden = !stop.count;
    fill(byId("changes"), stop.changes);
  }
  slider.value = stops.findIndex((stop) => stop.now);
  slider.addEventListener("input", show);
  slider.parentElement.hidden = false;
  show();
}

if (byId("stops")) startSlider();
startTable();
