"use strict";

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const field = document.getElementById(button.dataset.copy);
  if (field.select) field.select();
  else getSelection().selectAllChildren(field);
  // The clipboard API exists on HTTPS and localhost only.
  if (navigator.clipboard) await navigator.clipboard.writeText(field.value ?? field.textContent);
  else document.execCommand("copy");
  button.textContent = "Copied";
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !window.confirm(question)) event.preventDefault();
});

document.addEventListener("change", (event) => {
  if (!event.target.matches("[data-choose-all]")) return;
  for (const box of event.target.form.querySelectorAll("[name=chosen]")) box.checked = event.target.checked;
});

// When a login has run out, a poll is answered with the login page: show that as a page.
document.addEventListener("htmx:beforeSwap", (event) => {
  if (!event.detail.xhr.responseURL.includes("/admin/login/")) return;
  event.detail.shouldSwap = false;
  location.reload();
});

// A poll reloads the page when its job ends, which would cancel a link or form that is on its way.
// A download leaves the page in place, so the reload is only put off.
const TIME_TO_LEAVE = 10000;
let leftAt = -Infinity;
window.addEventListener("beforeunload", () => (leftAt = performance.now()));
document.addEventListener("htmx:beforeOnLoad", (event) => {
  const wait = leftAt + TIME_TO_LEAVE - performance.now();
  if (wait <= 0 || !event.detail.xhr.getResponseHeader("HX-Refresh")) return;
  event.preventDefault();
  setTimeout(() => location.reload(), wait);
});

// A link that opens in a frame leaves the page in place, so it is marked as the current one here.
document.addEventListener("click", (event) => {
  const link = event.target.closest(".cb-pills a[target]");
  if (!link) return;
  for (const each of link.parentElement.children) each.ariaCurrent = each === link ? "page" : null;
});

// A keyboard can scroll a table only if the table takes focus, and one that fits should not.
const scrollers = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.scrollWidth > target.clientWidth || target.scrollHeight > target.clientHeight) target.tabIndex = 0;
    else target.removeAttribute("tabindex");
  }
});
document.addEventListener("htmx:load", () => {
  for (const each of document.querySelectorAll(".cb-table, .cb-list")) scrollers.observe(each);
});

// The theme opens the menu that holds "Log out" from an element that a keyboard cannot reach.
document.addEventListener("DOMContentLoaded", () => {
  const opener = document.querySelector("#nav-sidebar-inner > :last-child > div");
  if (!opener) return;
  Object.assign(opener, { tabIndex: 0, role: "button" });
  opener.previousElementSibling.ariaLabel = "Account";
  opener.addEventListener("keydown", (event) => ["Enter", " "].includes(event.key) && opener.click());
});

// The theme would make the sidebar a second region called "scrollable content". It scrolls without that.
document.addEventListener("DOMContentLoaded", () => document.getElementById("nav-sidebar-apps")?.removeAttribute("data-simplebar"));
