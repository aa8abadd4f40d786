const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const ENTITIES = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&#34;": '"', "&#39;": "'" };
const plain = (text) => text.toLowerCase().replace(/[_"\s]+/g, " ");

// The text of a row or a case, whether or not it has been unfolded.
function textOf(item) {
  const html = item.cells ? item.innerHTML : item.firstChild.innerHTML + (item.source ?? item.lastChild.innerHTML);
  const text = html.replace(/<\/?(a|b|code|span)\b[^>]*>/g, "").replace(/<[^>]*>/g, " ");
  return plain(text.replace(/&#?\w+;/g, (entity) => ENTITIES[entity] ?? " "));
}

// Only the leading cases are in the page as they stand. The others' HTML is packed, and is parsed once it is unfolded.
async function unpack(script) {
  const bytes = Uint8Array.from(atob(script.textContent), (character) => character.charCodeAt(0));
  const sources = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  const cases = all(":scope > details", script.parentElement);
  cases.slice(cases.length - sources.length).forEach((details, number) => (details.source = sources[number]));
}

function unfold(details) {
  if (details.source && !details.lastChild.hasChildNodes()) details.lastChild.innerHTML = details.source;
}

// A table that does not fit becomes a list of labelled values, so that no number is cut off.
function stackWideTables(root) {
  const boxes = all(".scroll", root);
  for (const box of boxes) box.classList.remove("stacked");
  for (const box of boxes.filter((each) => each.scrollWidth > each.clientWidth + 1)) {
    const headers = all("th", box).map((header) => header.textContent.trim());
    for (const cell of all("td", box)) cell.dataset.label = headers[cell.cellIndex];
    box.classList.add("stacked");
  }
}

const filters = all(".filtered").map((box) => {
  const [search, verdict] = all(".filter > *", box);
  const [status, more] = box.lastElementChild.children;
  const items = all(":scope > details, :scope > .scroll tbody tr", box);
  const filter = { box, search, verdict, limit: +box.dataset.page };
  filter.show = () => {
    const words = (search.value.match(/"[^"]+"|\S+/g) ?? []).map((phrase) => plain(phrase).trim());
    let found = 0;
    for (const item of items) {
      const isOfVerdict = !verdict.value || item.dataset.verdict === verdict.value;
      item.hidden = !(isOfVerdict && words.every((word) => (item.text ??= textOf(item)).includes(word)));
      item.classList.toggle("beyond", !item.hidden && ++found > filter.limit);
    }
    status.textContent = `Showing ${Math.min(found, filter.limit)} of ${found}.`;
    box.dataset.filter = `${search.value} ${verdict.value}`.trim();
    more.hidden = found <= filter.limit;
    stackWideTables(box);
  };
  box.firstElementChild.addEventListener("input", () => change(filter, +box.dataset.page));
  more.addEventListener("click", () => change(filter, 5 * filter.limit));
  return filter;
});

// The filters are kept with the page's entry in the history, so that Back and Reload find them as they were.
function change(filter, limit) {
  filter.limit = limit;
  filter.show();
  remember();
}

function remember() {
  history.replaceState(filters.map(({ search, verdict, limit }) => [search.value, verdict.value, limit]), "");
}

function restore() {
  filters.forEach((filter, number) => {
    const state = history.state?.[number];
    if (state) [filter.search.value, filter.verdict.value, filter.limit] = state;
    filter.show();
  });
  remember();
}

for (const link of all("a[data-query]").filter((each) => each.dataset.query)) {
  link.addEventListener("click", (event) => {
    const section = document.getElementById(link.hash.slice(1));
    const filter = filters.find(({ box }) => section.contains(box));
    event.preventDefault();
    history.pushState(null, "", link.hash);
    [filter.search.value, filter.verdict.value] = [link.dataset.query, ""];
    change(filter, +filter.box.dataset.page);
    section.scrollIntoView();
  });
}

// Paper cannot be unfolded, so it gets every folded block, every case on show, and every failure.
let unfoldedForPaper = [];
addEventListener("beforeprint", () => {
  const failures = "[data-verdict=mismatch], [data-verdict=error]";
  unfoldedForPaper = all(`details:not([open], [hidden]):is(:not(.beyond), ${failures})`);
  for (const details of unfoldedForPaper) details.open = true;
  unfoldedForPaper.forEach(unfold);
  document.body.classList.add("paper");
  stackWideTables(document);
});
addEventListener("afterprint", () => {
  for (const details of unfoldedForPaper) details.open = false;
  document.body.classList.remove("paper");
  stackWideTables(document);
});

for (const details of all("details")) {
  details.addEventListener("toggle", () => {
    if (!details.open) return;
    unfold(details);
    stackWideTables(details);
  });
}
addEventListener("popstate", restore);
addEventListener("resize", () => stackWideTables(document));
restore();
stackWideTables(document);
Promise.all(all("script[type='application/zlib']").map(unpack)).then(() => {
  for (const details of all("details")) delete details.text; // a filter may have looked before the text was there
  all("details[open]").forEach(unfold);
  for (const filter of filters) filter.show();
  document.documentElement.classList.add("ready");
});
