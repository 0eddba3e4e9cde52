// This file only adds conveniences. Every page also works without it.
"use strict";

document.documentElement.classList.add("scripted");
const page = document.getElementById("page");
const connection = document.getElementById("connection");
// This is the worker's last request, exactly as it was first sent, until its reply has come.
let waiting = null;
// This times the next retry, or the notice that the connection is slow.
let timer;

// Calls `use` with the storage and this task's key in it. Some browsers forbid storage.
// A page that changes an answer keeps nothing, since it must open on the answer that is saved.
function withStoredChoice(use) {
  const form = document.querySelector(".task form[action$='/rate/']");
  if (!form) return;
  // The text is part of it, so that a choice can never come back on another task.
  const text = [...page.querySelectorAll(".context, .query, .chat")].map((each) => each.textContent);
  try {
    use(sessionStorage, `${form.action} ${form.elements.position.value} ${text}`, form);
  } catch {
    // The choice then lasts as long as the page.
  }
}

function storeChoice() {
  withStoredChoice((storage, key, form) => storage.setItem(key, JSON.stringify(enteredIn(form))));
}

// A page that was refused already holds what was sent, and opens at its first problem.
function openPage() {
  if (navigator.webdriver) noteSign("automated");
  const problem = document.querySelector(".question:has(.problem)");
  if (problem) storeChoice();
  else withStoredChoice((storage, key, form) => fillIn(form, JSON.parse(storage.getItem(key))));
  updateQuestions();
  showStep(0);
  if (!problem) return focusHeading();
  problem.querySelector("[name]").focus({ preventScroll: true });
  problem.scrollIntoView({ block: "center" });
}

// The tutorial comes whole, and is shown one step at a time. Its answers stay while it is reread.
function showStep(index) {
  const steps = [...page.querySelectorAll(".step")];
  if (!steps.length) return;
  steps.forEach((step, each) => (step.hidden = each !== index));
  const [start, next, back] = page.querySelectorAll(".tutorial .actions button");
  next.hidden = index === steps.length - 1;
  start.hidden = !next.hidden;
  back.hidden = index === 0;
  return steps[index];
}

document.addEventListener("click", ({ target, detail }) => {
  if (!target.matches("[data-step]") || detail > 1) return;
  const steps = [...page.querySelectorAll(".step")];
  const step = showStep(steps.findIndex((each) => !each.hidden) + Number(target.dataset.step));
  window.scrollTo(0, 0);
  step.querySelector("h1, h2").focus({ preventScroll: true });
});

// The clipboard is only offered over HTTPS. If nothing can copy the code, it is left selected.
document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  const code = document.getElementById("code");
  getSelection().selectAllChildren(code);
  const written = navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  if ((await written) || document.execCommand("copy")) target.textContent = target.dataset.copied;
});

function focusHeading() {
  // A preview in a frame must not take the focus from the researcher who is typing beside it.
  if (window !== window.parent) return;
  document.querySelector("main h1")?.focus({ preventScroll: true });
}

function stopWaiting(message) {
  clearTimeout(timer);
  waiting = null;
  connection.textContent = message;
}

// A double click is one request. The style sheet keeps its second click off the next page.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
}, true);

// Following a link to a pair's other response would add to the history, which reloads the page.
document.addEventListener("click", (event) => {
  const link = event.target.closest(".pair h3 a");
  if (!link) return;
  event.preventDefault();
  const other = document.querySelector(link.hash);
  other.focus({ preventScroll: true });
  other.scrollIntoView();
});

// When the worker changes their answer, stop sending the old one and remove its “saved” notice.
document.addEventListener("input", () => {
  storeChoice();
  document.querySelector("main [role=status]")?.remove();
  if (!waiting) return;
  stopWaiting(connection.dataset.withdrawn.replace("{choice}", () => waiting.choice));
  htmx.trigger(page, "htmx:abort");
});

// The field is only there if the study records this, which its consent page then says.
document.addEventListener("visibilitychange", () => {
  const count = document.querySelector("input[name=tab_leaves]");
  if (count && document.hidden) count.value = Number(count.value) + 1;
});

// The consent page names both signs: a browser that says it is automated, and pasting.
function noteSign(name) {
  const field = page.querySelector(`input[name=${name}]`);
  if (field) field.value = 1;
}

// Moving one's own words, or quoting the page, is not pasting. What was copied is never sent.
let copiedHere = "";
const withoutSpaces = (text) => text.replace(/\s/g, "");
for (const action of ["copy", "cut"]) {
  document.addEventListener(action, () => {
    const { value, selectionStart, selectionEnd } = document.activeElement;
    const inBox = selectionEnd ? value.slice(selectionStart, selectionEnd) : "";
    copiedHere = withoutSpaces(inBox || String(getSelection()));
  });
}

// Only this event counts. Dictation and screen readers also enter many words at once, without it.
document.addEventListener("paste", ({ target, clipboardData }) => {
  const text = withoutSpaces(clipboardData?.getData("text") ?? "");
  if (target.matches(".question textarea") && text && text !== copiedHere) noteSign("pasted");
});

// A refusal comes with the page that explains it, which htmx would otherwise discard.
document.addEventListener("htmx:beforeSwap", (event) => {
  if ([404, 422].includes(event.detail.xhr.status)) {
    event.detail.shouldSwap = true;
    event.detail.isError = false;
  }
  // An unsent choice outlasts a look at another page.
  if (event.detail.shouldSwap && event.detail.requestConfig.verb === "post") {
    withStoredChoice((storage, key) => storage.removeItem(key));
  }
});

// Whatever the worker asks for replaces what was waiting. If that had reached the server
// after all, the reply says which of the two stands.
document.addEventListener("htmx:beforeRequest", (event) => {
  const { elt, verb, path, formData, triggeringEvent } = event.detail.requestConfig;
  const isRetry = elt === page;
  if (isRetry) return;
  stopWaiting("");
  const ticked = elt.querySelector("[name=answer]:checked + span");
  const number = elt.querySelector("[name=answer][type=number]")?.value;
  const choice = number || (ticked ?? triggeringEvent.submitter ?? elt).textContent.trim();
  waiting = { verb, path, formData, choice, delay: 1000 };
  timer = setTimeout(() => (connection.textContent = connection.dataset.sending), 1000);
});

document.addEventListener("htmx:afterSwap", (event) => {
  stopWaiting("");
  const { verb, path } = event.detail.requestConfig;
  // The back button should leave a side page (?show=...), and never return to one.
  if (verb === "get" && path.includes("?")) history.pushState(null, "", path);
  else history.replaceState(null, "", location.pathname);
  const saved = document.querySelector("main [role=status]");
  if (saved) return saved.focus();
  window.scrollTo(0, 0);
  openPage();
});

// The server acts on a request once, so it is safe to send it until it gets through.
// A retry never reads the form again: the focus and the ticks may have moved since.
function retry() {
  const { verb, path, formData } = waiting;
  // A failure comes back as one of the events below.
  htmx.ajax(verb, path, { source: page, values: formData }).catch(() => {});
}

for (const failure of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  document.addEventListener(failure, () => {
    if (!waiting) return;
    connection.textContent = connection.dataset.retrying.replace("{choice}", () => waiting.choice);
    clearTimeout(timer);
    timer = setTimeout(retry, waiting.delay);
    waiting.delay = Math.min(waiting.delay * 2, 15000);
  });
}

// Nobody should judge an image that they have not seen, so say if one is missing and fetch it again.
function watchImage(image) {
  const hasFailed = image.complete && !image.naturalWidth;
  image.parentElement.classList.toggle("failed", hasFailed);
  if (hasFailed) setTimeout(() => image.isConnected && image.setAttribute("src", image.src), 3000);
}

for (const outcome of ["load", "error"]) {
  const watch = ({ target }) => target.matches?.(".picture img") && watchImage(target);
  document.addEventListener(outcome, watch, true);
}
document.querySelectorAll(".picture img").forEach(watchImage);

// A page restored by the back button may show a task that has been answered since.
window.addEventListener("pageshow", (event) => event.persisted && location.reload());
window.addEventListener("popstate", () => location.reload());
openPage();
