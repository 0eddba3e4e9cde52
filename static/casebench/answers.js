"use strict";

// A question's answers as rows or as a slider, and the controls that pick among them.
const Answers = (() => {
  const { element, input, labelled } = Rows;
  const isNumber = (text) => /^-?\d+(\.\d+)?$/.test(text);
  const whole = { type: "number", step: 1 };

  function valueFor(label) {
    if (isNumber(label)) return label;
    const words = label.toLowerCase().replace(/['’]/g, "").match(/[\p{L}\p{M}\p{N}]+/gu);
    return [...(words ? words.slice(0, 4).join("_") : label)].slice(0, 40).join("");
  }

  function sliderFields(range) {
    const between = Rows.list({
      rows: range.between,
      noun: "label",
      add: "Add a label in between",
      blank: () => ({ at: String(Math.round((Number(range.from) + Number(range.to)) / 2)), label: "" }),
      draw: (row, number) => [input(row, "at", { ...whole, ariaLabel: `Point of label ${number}` }), input(row, "label", { ariaLabel: `Text of label ${number}` })],
    });
    const ends = element(
      "div",
      { className: "cb-slider-ends" },
      labelled("From", input(range, "from", whole)),
      labelled("Label at the low end", input(range, "low")),
      labelled("To", input(range, "to", whole)),
      labelled("Label at the high end", input(range, "high")),
    );
    return element("div", {}, ends, between.element);
  }

  // A row is `derived` until it is saved or given a value. Only then does its value follow its label.
  // `isRated` says that ratings hold these values, so that a scale is never numbered afresh.
  // The starting answers follow their labels too while `outgrown` says that they no longer fit the question.
  function editor(items, kind, { isRated = false, offersUnsure = false, unsureValue = null, outgrown = null } = {}) {
    const blank = () => ({ value: "", label: "", derived: true });
    const copies = items.filter((item) => !("from" in item)).map((item) => ({ ...item }));
    const stored = items.find((item) => "from" in item);
    const range = structuredClone(stored ?? { from: "0", to: "100", low: "", high: "", between: [] });
    // Both are kept while the other is shown, so that trying another kind loses nothing.
    const [listed, beside] = stored ? [[], copies] : [copies, []];
    const shown = new Map();
    const isStarting = (row) => outgrown && /^(un)?safe$/.test(row.value) && valueFor(row.label) === row.value;
    const starting = new Map(listed.filter(isStarting).map((row) => [row, row.value]));
    const box = element("div", { className: "cb-answers" });
    const renumber = element("button", { type: "button", className: "cb-button" }, "Number from 1");
    const self = {
      element: box,
      kind,
      unsure: () => copies.find((row) => row.value && row.value === unsureValue),
      rows: () => (self.kind === "slider" ? beside : listed),
      range: () => (self.kind === "slider" ? range : null),
      read() {
        const rows = self.rows().map((row) => ({ ...row, label: row.label.trim() || (row.derived ? "" : row.value) }));
        return self.range() ? [range, ...rows] : rows;
      },
      setKind(next) {
        self.kind = next;
        while (next !== "slider" && listed.length < (next === "scale" && !listed.some((row) => row.label) ? 5 : 2)) listed.push(blank());
        if (next === "scale" && !isRated && !points().every((row) => isNumber(row.value))) numberFromOne();
        draw();
      },
      derive,
    };
    const points = () => listed.filter((row) => row !== self.unsure());

    function numberFromOne() {
      points().forEach((row, at) => (row.value = String(at + 1)));
    }

    function derive() {
      const rows = self.rows();
      if (self.kind === "choices") for (const [row, value] of starting) row.value = (outgrown() && valueFor(row.label.trim())) || value;
      const labels = new Map(rows.filter((row) => !row.derived).map((row) => [row.value.toLowerCase(), row.label]));
      let last = 0;
      for (const row of rows) {
        const isPoint = self.kind === "scale" && row !== self.unsure();
        const label = row.label.trim();
        if (row.derived && isPoint) row.value = isNumber(label) ? label : String(last + 1);
        else if (row.derived) {
          // Equal labels keep equal values, so that saving refuses them.
          const stem = (row.value = valueFor(label));
          for (let n = 2; stem && (labels.get(row.value) ?? label) !== label; n++) row.value = `${stem}_${n}`;
          labels.set(row.value, label);
        }
        if (isPoint) last = isNumber(row.value) ? Number(row.value) : last + 1;
        shown.get(row)?.();
      }
      renumber.hidden = self.kind !== "scale" || isRated || points().every((row, at) => row.value === String(at + 1));
    }

    // On a scale of numbers the labels move, and the numbers stay in rising order.
    function keepNumbersRising() {
      const numbered = points().filter((row) => !row.derived);
      if (self.kind !== "scale" || isRated || !numbered.every((row) => isNumber(row.value))) return;
      const values = points().map((row) => row.value).sort((a, b) => a - b);
      points().forEach((row, at) => (row.value = values[at]));
    }

    function drawRow(row, number) {
      if (self.kind === "scale" && isNumber(row.label) && row.label === row.value && !row.derived) row.label = "";
      const label = input(row, "label", { ariaLabel: `What workers read for answer ${number}` });
      const value = element("input", { className: "cb-input cb-value", ariaLabel: `Stored value of answer ${number}`, maxLength: 100, hidden: true });
      const tag = element("button", { type: "button", className: "cb-value", title: "What is stored and exported. Click to change it." });
      tag.onclick = () => {
        [tag.hidden, value.hidden, value.value] = [true, false, row.value];
        value.select();
      };
      value.oninput = () => {
        row.value = value.value.trim();
        starting.delete(row);
        if (row.value) delete row.derived;
        else row.derived = true;
      };
      shown.set(row, () => {
        tag.textContent = row.value;
        tag.ariaLabel = `Change the stored value of answer ${number}, ${row.value}`;
        tag.disabled = !row.value;
        label.placeholder = row.value;
        if (document.activeElement !== value) value.value = row.value;
      });
      return [label, tag, value];
    }

    function draw() {
      const common = { noun: "answer", draw: drawRow, textKey: "label" };
      if (self.kind === "slider") {
        const unsure = Rows.list({ ...common, rows: beside, add: "Offer “Not sure”", most: 1, blank: () => ({ ...blank(), label: "Not sure" }) });
        box.replaceChildren(sliderFields(range), offersUnsure ? unsure.element : "");
      } else {
        const list = Rows.list({ ...common, rows: listed, add: self.kind === "scale" ? "Add a point" : "Add an answer", blank, moved: keepNumbersRising });
        list.foot.append(renumber);
        box.replaceChildren(list.element);
      }
      derive();
    }

    renumber.onclick = () => {
      numberFromOne();
      Rows.changed(box);
    };
    box.addEventListener("input", derive);
    draw();
    return self;
  }

  const nameOf = (row) => row.label.trim() || row.value;

  // Keep a select's options in step with the answers. It holds on to the row, not to its value,
  // which may change. A point of a slider is given as a number instead.
  function pickOne(select, answers, { none, takesPoint = true }) {
    let picked = answers.rows().find((row) => row.value && row.value === select.value);
    const point = element("input", { ...whole, className: "cb-input", ariaLabel: select.ariaLabel ?? select.labels[0].textContent.trim() });
    point.value = answers.range() ? select.value : "";
    point.disabled = select.disabled;
    select.parentElement.after(point);
    const offered = () => answers.rows().filter((row) => row.value);
    function refresh() {
      const range = takesPoint && answers.range();
      [select.parentElement.hidden, point.hidden] = [Boolean(range), !range];
      if (range) {
        [point.min, point.max] = [range.from, range.to];
        return select.replaceChildren(new Option(point.value, point.value, true, true));
      }
      select.replaceChildren(new Option(none(), ""), ...offered().map((row) => new Option(nameOf(row), row.value, false, row === picked)));
    }
    select.addEventListener("input", () => (picked = offered()[select.selectedIndex - 1]));
    point.addEventListener("input", refresh);
    refresh();
    return { refresh, point, picked: () => picked, pick: (row) => (picked = row) };
  }

  // Boxes to tick for the rows that `offered` returns. With a `name`, the form sends them.
  function pickSeveral(values, answers, offered, name = "") {
    const picked = new Set(answers.rows().filter((row) => values.includes(row.value)));
    const box = element("div", { className: "cb-ticks" });
    function tick(row) {
      const control = element("input", { type: "checkbox", name, value: row.value, checked: picked.has(row) });
      control.oninput = () => (control.checked ? picked.add(row) : picked.delete(row));
      return element("label", {}, control, element("bdi", {}, nameOf(row)));
    }
    const refresh = () => box.replaceChildren(...offered().filter((row) => row.value).map(tick));
    refresh();
    return { element: box, refresh, read: () => offered().filter((row) => row.value && picked.has(row)).map((row) => row.value) };
  }

  return { editor, pickOne, pickSeveral, nameOf };
})();
