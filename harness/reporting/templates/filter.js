const [search, verdict, shown, more] = ["search", "verdict", "shown", "more"].map((id) => document.getElementById(id));
const cases = [...document.querySelectorAll("#list > details")].map((element) => ({
  element,
  text: element.firstElementChild.textContent.toLowerCase(),
}));
const FIRST_PAGE = 10;
let limit = FIRST_PAGE;

function show() {
  const words = search.value.toLowerCase().split(/\s+/);
  let found = 0;
  for (const { element, text } of cases) {
    const fits = (!verdict.value || element.dataset.verdict === verdict.value) && words.every((w) => text.includes(w));
    element.hidden = !fits || ++found > limit;
  }
  shown.textContent = `Showing ${Math.min(found, limit)} of ${found}.`;
  more.hidden = found <= limit;
}

for (const control of [search, verdict]) {
  control.addEventListener("input", () => {
    limit = FIRST_PAGE;
    show();
  });
}
more.addEventListener("click", () => {
  limit *= 5;
  show();
});
show();
