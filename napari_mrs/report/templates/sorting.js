const table = document.getElementById("cases"), body = table.tBodies[0];
const words = new Intl.Collator(undefined, { numeric: true });
table.tHead.addEventListener("click", (event) => {
  const heading = event.target.closest("th");
  if (!heading || !heading.querySelector("button")) return;
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const isNumber = heading.classList.contains("number");
  const keyed = Array.from(body.rows, (row) => {
    const text = row.cells[heading.cellIndex].textContent.trim();
    const number = parseFloat(text.replace("−", "-").replace(/[>, ]/g, ""));
    return { row, key: isNumber ? number : text, isEmpty: isNumber ? isNaN(number) : !text };
  });
  keyed.sort((a, b) => a.isEmpty - b.isEmpty
    || (a.isEmpty ? 0 : sign * (isNumber ? a.key - b.key : words.compare(a.key, b.key))));
  body.replaceChildren(...keyed.map((each) => each.row));
});
