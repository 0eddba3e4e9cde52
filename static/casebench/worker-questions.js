// Conveniences for a task's questions: conditional ones, sliders and number keys.
// A slider's answer is its number box, so all of these work without this file too.
"use strict";

const isTicked = (field) => ["radio", "checkbox"].includes(field.type);
const fieldsOf = (form) => [...form.querySelectorAll(".question [name]")];

function enteredIn(form) {
  return fieldsOf(form).map((field) => (isTicked(field) ? field.checked : field.value));
}

function fillIn(form, entered) {
  const fields = fieldsOf(form);
  if (entered?.length !== fields.length) return;
  fields.forEach((field, index) => (field[isTicked(field) ? "checked" : "value"] = entered[index]));
}

function updateQuestions() {
  const form = document.querySelector(".question")?.form;
  if (!form) return;
  const answer = new FormData(form).getAll("answer").find(Boolean);
  // A hidden question is not sent, but keeps its answer in case the worker changes back.
  for (const question of form.querySelectorAll("[data-after]")) {
    question.hidden = question.disabled = !JSON.parse(question.dataset.after).includes(answer);
  }
  for (const slider of form.querySelectorAll(".slider")) {
    const [range, number] = slider.querySelectorAll("input");
    range.classList.toggle("unset", !number.value);
    range.value = number.value;
    range.ariaValueText = number.value || range.dataset.unset;
  }
}

// This runs before worker.js stores the form.
document.addEventListener("input", ({ target }) => {
  const [range, number, unsure] = target.closest(".slider")?.querySelectorAll("input") ?? [];
  if (target === range) number.value = range.value;
  if (target === unsure) number.value = "";
  else if (unsure) unsure.checked = false;
  updateQuestions();
});

// A box takes 07 and 7.0 for numbers, but the answer is called 7.
document.addEventListener("change", ({ target }) => {
  if (!target.matches(".slider [type=number]") || !target.value || !target.validity.valid) return;
  target.value = target.valueAsNumber;
  updateQuestions();
});

// A finger moves the handle as it lands. If it goes on to scroll the page, that was no answer.
let undoTouch = null;
document.addEventListener("pointerdown", ({ target }) => {
  undoTouch = null;
  if (!target.matches(".slider [type=range]")) return;
  const { form } = target;
  const before = enteredIn(form);
  undoTouch = () => {
    fillIn(form, before);
    form.dispatchEvent(new Event("input", { bubbles: true }));
  };
});
document.addEventListener("pointercancel", () => undoTouch?.());

// A tap on the hidden handle changes nothing, and on an iPhone nor does a tap beside it.
document.addEventListener("pointerup", ({ target, clientX, button }) => {
  if (!undoTouch || button || !target.matches(".slider .unset")) return;
  const { left, right, width } = target.getBoundingClientRect();
  const share = (target.matches(":dir(rtl)") ? right - clientX : clientX - left) / width;
  target.value = Number(target.min) + share * (target.max - target.min);
  target.dispatchEvent(new Event("input", { bubbles: true }));
});

// Number keys answer the question that has the focus, or else the first. They never act on typing.
document.addEventListener("keydown", (event) => {
  const task = event.target.closest(".task");
  // On French and Arabic keyboards the keys of the number row do not give these digits.
  const digit = (/^(\d)$/.exec(event.key) ?? (!event.shiftKey && /^Digit(\d)$/.exec(event.code)))?.[1];
  if (!task || event.ctrlKey || event.metaKey || event.altKey || !digit) return;
  if (event.target.matches("textarea, [type=number]")) return;
  const question = event.target.closest(".question") ?? task.querySelector(".question");
  const answer = question.querySelector(`[data-key="${digit}"], [type=number]`);
  answer?.focus();
  if (answer?.type === "number") answer.select();
  else answer?.click();
});
