const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const ENTITIES = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&#34;": '"', "&#39;": "'" };
const plain = (text) => text.toLowerCase().replaceAll("_", " ");

// The words of a row or a case, whether or not it has been unfolded.
function wordsOf(item) {
  const html = item.cells ? item.innerHTML : item.firstChild.innerHTML + (item.source ?? item.lastChild.textContent);
  return plain(html.replace(/<[^>]*>/g, " ").replace(/&#?\w+;/g, (entity) => ENTITIES[entity] ?? " "));
}

function unfold(details) {
  const source = details.querySelector(":scope > div > noscript");
  if (source) details.lastChild.innerHTML = details.source = source.textContent;
  stackWideTables(details);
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
    const words = plain(search.value).split(/\s+/).filter(Boolean);
    let found = 0;
    for (const item of items) {
      const isOfVerdict = !verdict.value || item.dataset.verdict === verdict.value;
      item.hidden = !(isOfVerdict && words.every((word) => (item.words ??= wordsOf(item)).includes(word)));
      item.classList.toggle("beyond", !item.hidden && ++found > filter.limit);
    }
    status.textContent = `Showing ${Math.min(found, filter.limit)} of ${found}.`;
    more.hidden = found <= filter.limit;
    stackWideTables(box);
  };
  box.firstElementChild.addEventListener("input", () => change(filter, +box.dataset.page));
  more.addEventListener("click", () => change(filter, 5 * filter.limit));
  return filter;
});

function change(filter, limit) {
  filter.limit = limit;
  filter.show();
}

for (const details of all("details")) details.addEventListener("toggle", () => details.open && unfold(details));
all("details[open]").forEach(unfold);
filters.forEach((filter) => filter.show());
stackWideTables(document);
