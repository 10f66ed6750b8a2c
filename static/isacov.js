// Conveniences only: every page works without this file.

/**
 * @param {HTMLElement} control
 * @param {string} text
 */
async function copy(control, text) {
  await navigator.clipboard.writeText(text);
  const label = control.textContent;
  control.textContent = "Copied";
  setTimeout(() => (control.textContent = label), 1200);
}

/** Browsers offer the clipboard only over HTTPS and on localhost. */
function enableCopying() {
  if (!window.isSecureContext) return;
  for (const button of document.querySelectorAll("button")) {
    const source = document.getElementById(button.dataset.copy ?? "");
    if (!source) continue;
    button.hidden = false;
    button.addEventListener("click", (event) => {
      event.preventDefault();
      void copy(button, "value" in source ? String(source.value) : source.innerText);
    });
  }
  document.addEventListener("click", (event) => {
    const link = event.target;
    if (!(link instanceof HTMLAnchorElement && "copyLink" in link.dataset)) return;
    event.preventDefault();
    fetch(link.href)
      .then((response) => (response.ok ? response.text() : Promise.reject(new Error(response.statusText))))
      .then((text) => copy(link, text))
      .catch(() => location.assign(link.href));
  });
}

/**
 * Replaces the results, which no longer answer the form.
 * @param {string} message
 */
function showFailure(message) {
  const notice = document.createElement("p");
  notice.className = "notice";
  notice.role = "alert";
  notice.textContent = `The filter failed: ${message}`;
  document.querySelector("#results")?.replaceChildren(notice);
}

/** @param {HTMLFormElement} form */
function filterAsTyped(form) {
  let latest = 0;
  form.addEventListener("input", async () => {
    const turn = ++latest;
    await new Promise((resolve) => setTimeout(resolve, 150));
    if (turn !== latest) return;
    const fields = [...new FormData(form)].map(([name, value]) => [name, String(value)]);
    const url = `?${new URLSearchParams(fields.filter(([, value]) => value))}`;
    const response = await fetch(url, { headers: { accept: "text/html" } }).catch(() => null);
    const page = new DOMParser().parseFromString((await response?.text()) ?? "", "text/html");
    if (turn !== latest) return;
    if (!response?.ok) {
      showFailure(page.querySelector("#problem")?.textContent ?? "the server gave no list; reload the page");
      return;
    }
    for (const selector of ["#results", ".selection"]) {
      const fresh = page.querySelector(selector);
      if (fresh) document.querySelector(selector)?.replaceWith(fresh);
    }
    history.replaceState(null, "", url);
  });
}

/**
 * @param {Event} event
 * @returns {HTMLTableCellElement | null}
 */
function matrixCell(event) {
  const cell = event.target instanceof Element ? event.target.closest("#results .matrix tbody :is(td, th)") : null;
  return cell instanceof HTMLTableCellElement ? cell : null;
}

/** @param {HTMLTableCellElement} cell */
function openTest(cell) {
  cell.parentElement?.querySelector("a")?.click();
}

/** @type {Record<string, [rows: number, columns: number]>} */
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** @param {KeyboardEvent} event */
function moveInMatrix(event) {
  const cell = matrixCell(event);
  const move = MOVES[event.key];
  if (!cell || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "Enter" && event.target === cell) openTest(cell);
  if (!move) return;
  const rows = [...document.querySelectorAll(".matrix tbody tr:not(.suite)")];
  const row = rows[rows.findIndex((candidate) => candidate === cell.parentElement) + move[0]];
  const next = row?.children[cell.cellIndex + move[1]];
  if (!(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.tabIndex = -1;
  next.focus();
}

enableCopying();
for (const form of document.forms) {
  if ("live" in form.dataset) filterAsTyped(form);
}
document.addEventListener("keydown", moveInMatrix);
document.addEventListener("click", (event) => {
  const cell = matrixCell(event);
  if (cell && event.target === cell) openTest(cell);
});
