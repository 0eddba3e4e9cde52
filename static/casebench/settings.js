"use strict";

// A link such as #quality opens that section of the settings.
(() => {
  function openSection() {
    const section = document.getElementById(location.hash.slice(1));
    if (!section?.matches(".cb-section")) return;
    section.open = true;
    section.scrollIntoView();
  }
  window.addEventListener("hashchange", openSection);
  window.addEventListener("load", openSection);
})();
