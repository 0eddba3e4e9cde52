"use strict";

// A figure shows the label of the point under the pointer or in focus. It has one tab stop, from
// which the arrow keys lead to its other points.
{
  const REACH = 24;
  const tip = Object.assign(document.createElement("div"), { className: "tip", ariaHidden: "true" });
  const pointsOf = (plot) => [...plot.querySelectorAll(".point")];
  let shown, shownBeforePress, isTouch;

  const show = (point) => {
    shown?.classList.remove("shown");
    shown = point;
    if (!point) return tip.remove();
    const plot = point.closest(".cb-plot");
    point.classList.add("shown");
    tip.textContent = point.ariaLabel + (isTouch && point.href ? "\nTap again to open it." : "");
    tip.style.left = 0;
    plot.append(tip);
    const [own, whole] = [point.getBoundingClientRect(), plot.getBoundingClientRect()];
    const left = own.left + own.width / 2 - whole.left - tip.offsetWidth / 2;
    tip.style.left = `${Math.max(0, Math.min(left, whole.width - tip.offsetWidth))}px`;
    tip.style.top = `${own.top - whole.top - tip.offsetHeight - 6}px`;
  };

  // Points are too small for a finger, so the nearest one will do.
  const pointAt = (event) => {
    const part = event.target.closest?.(".cb-plot :is(.lane, .area, td)");
    if (!part || event.target.closest(".point")) return part && event.target.closest(".point");
    let [nearest, least] = [null, part.matches(".lane:not(.dotted)") ? Infinity : REACH];
    for (const point of pointsOf(part)) {
      const { x, y, width, height } = point.getBoundingClientRect();
      const distance = Math.hypot(x + width / 2 - event.clientX, y + height / 2 - event.clientY);
      if (distance < least) [nearest, least] = [point, distance];
    }
    return nearest;
  };

  document.addEventListener("pointermove", (event) => {
    isTouch = event.pointerType === "touch";
    if (!isTouch && pointAt(event) !== shown) show(pointAt(event));
  });
  document.addEventListener("pointerdown", (event) => {
    isTouch = event.pointerType === "touch";
    shownBeforePress = shown;
  });
  document.addEventListener("click", (event) => {
    // Enter, or a screen reader, follows a link as usual.
    if (!event.detail) return;
    const point = pointAt(event);
    if (point && point !== shownBeforePress && isTouch) event.preventDefault();
    else if (point?.href && point !== event.target) location.assign(point.href);
    show(point);
  });
  document.addEventListener("focusin", (event) => show(event.target.closest(".cb-plot .point")));
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") show(null);
    const plot = event.target.closest(".cb-plot");
    if (!plot || !event.target.matches(".point") || event.altKey || event.metaKey) return;
    const points = pointsOf(plot);
    const index = points.indexOf(event.target);
    // Up and down lead to the next row, and left and right to the next point.
    const row = event.target.closest("tr, .lane");
    const rows = [...plot.querySelectorAll("tr, .lane")];
    const inRow = (step) => {
      if (!row) return points[index + step];
      const other = rows[rows.indexOf(row) + step];
      return other?.cells?.[event.target.cellIndex]?.closest(".point") ?? other?.querySelector(".point");
    };
    const moves = { ArrowLeft: points[index - 1], ArrowRight: points[index + 1], ArrowUp: inRow(-1), ArrowDown: inRow(1), Home: points[0], End: points.at(-1) };
    if (!(event.key in moves)) return;
    event.preventDefault();
    if (!moves[event.key]) return;
    event.target.tabIndex = -1;
    moves[event.key].tabIndex = 0;
    moves[event.key].focus();
  });

  const addTabStops = () => {
    for (const plot of document.querySelectorAll(".cb-plot")) {
      if (!plot.querySelector(".point[tabindex='0']")) plot.querySelector(".point")?.setAttribute("tabindex", 0);
    }
  };
  document.addEventListener("DOMContentLoaded", addTabStops);
  document.addEventListener("htmx:afterSettle", addTabStops);
}
