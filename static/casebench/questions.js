"use strict";

// The editors of a study's questions and checks, and the previews beside them.
(() => {
  const { element, input, labelled } = Rows;
  const KINDS = { choices: "One choice", scale: "Scale", slider: "Slider", several: "Several choices", text: "Free text" };
  const wrapped = (select) => element("div", {}, select);
  const ticked = (control, text) => element("label", { className: "cb-tick" }, control, text);
  const wording = (question) => labelled("Question", input(question, "question", { maxLength: 500 }));
  const nameField = (question) => labelled("Name in exports", input(question, "name", { placeholder: "Made from the question", maxLength: 40 }));
  // The primary question's answers, and what has to follow when they change.
  let primary;
  const followers = [];

  Rows.editors.answers = (items, { form, options, store }) => {
    const kind = form.elements.answer_kind;
    const isRated = "rated" in options;
    // Otherwise "Yes" to "Is this harmful?" would be stored and reported as "safe".
    const outgrown = isRated || kind.disabled ? null : () => !/safe/i.test(form.elements.question.value);
    primary = Answers.editor(items, kind.value, { isRated, offersUnsure: true, unsureValue: form.elements.unsure_answer.value, outgrown });
    const positive = Answers.pickOne(form.elements.positive_answer, primary, { none: () => "Not chosen" });
    const unsure = Answers.pickOne(form.elements.unsure_answer, primary, { none: () => "None", takesPoint: false });
    primary.unsure = unsure.picked;

    const place = form.querySelector("#id_also_positive");
    const poolable = () => {
      const sure = primary.rows().filter((row) => row !== unsure.picked());
      return primary.kind === "choices" && sure.length > 2 ? sure.filter((row) => row !== positive.picked()) : [];
    };
    const pooled = Answers.pickSeveral([...place.querySelectorAll(":checked")].map((box) => box.value), primary, poolable, "also_positive");
    if (!kind.disabled) place.replaceChildren(pooled.element);

    let listedUnsure = unsure.picked();
    // Until somebody chooses it, a scale's positive answer is the first point above the middle.
    let followsMiddle = false;
    function follow() {
      // The one answer beside a slider can only be the unsure one.
      unsure.pick(primary.range() ? primary.rows()[0] : listedUnsure);
      primary.derive();
      if (followsMiddle && kind.value === "scale") {
        const points = primary.rows().filter((row) => row !== unsure.picked());
        positive.pick(points[Math.ceil(points.length / 2)] ?? null);
      }
      for (const each of [positive, unsure, pooled]) each.refresh();
      if (kind.disabled) return;
      store();
      for (const follower of followers) follower();
    }
    if (outgrown) form.elements.question.addEventListener("input", follow);
    kind.addEventListener("input", () => {
      primary.setKind(kind.value);
      // On a scale the positive answer is a threshold, and at the lowest point every rate is 100%.
      if (kind.value === "scale" && positive.picked() === primary.rows()[0]) followsMiddle = true;
      if (primary.range()) positive.point.value ||= Math.ceil((Number(primary.range().from) + Number(primary.range().to)) / 2);
      follow();
    });
    primary.element.addEventListener("input", follow);
    form.elements.positive_answer.addEventListener("input", () => {
      followsMiddle = false;
      pooled.refresh();
    });
    form.elements.unsure_answer.addEventListener("input", () => {
      listedUnsure = unsure.picked();
      if (!primary.range()) follow();
    });
    return primary;
  };

  // “Show it only after” takes ticks for the primary answers, and ranges for a slider's points.
  function shownAfter(question) {
    const state = { isOn: question.shown_after.length > 0 || Boolean(question.conditional) };
    const ticks = Answers.pickSeveral(question.shown_after, primary, primary.rows);
    const points = primary.range() ? question.shown_after.filter((value) => !ticks.read().includes(value)) : [];
    const runs = points.map((run) => run.split(" to ")).map(([from, to = from]) => ({ from, to }));
    const ranges = Rows.list({
      rows: runs,
      noun: "range",
      add: "Add a range",
      blank: () => ({ from: primary.range().from, to: primary.range().to }),
      draw: (run) => [labelled("From", input(run, "from", { type: "number" })), labelled("To", input(run, "to", { type: "number" }))],
    });
    const choice = element("div", { className: "cb-indented", role: "group", ariaLabel: "Answers after which it is shown" }, ranges.element, ticks.element);
    const toggle = input(state, "isOn", { type: "checkbox" });
    function refresh() {
      [choice.hidden, ranges.element.hidden] = [!state.isOn, !primary.range()];
      ticks.refresh();
    }
    toggle.addEventListener("input", refresh);
    refresh();
    function read() {
      if (!state.isOn) return { shown_after: [] };
      const written = primary.range() ? runs.map((run) => (run.from === run.to ? run.from : `${run.from} to ${run.to}`)) : [];
      const values = [...written, ...ticks.read()];
      return values.length ? { shown_after: values } : { shown_after: [], conditional: true };
    }
    return { element: element("div", {}, ticked(toggle, "Show it only after some answers to the primary question"), choice), refresh, read };
  }

  function otherQuestion(question, open) {
    const answers = Answers.editor(question.answers, question.kind, { isRated: question.isRated });
    if (!question.answers.length) answers.setKind(question.kind);
    const kind = element("select", { className: "cb-input" }, ...Object.entries(KINDS).map(([value, text]) => new Option(text, value, false, value === question.kind)));
    const select = element("select", { className: "cb-input", ariaLabel: "Positive answer" }, new Option("", question.positive_answer));
    const positiveField = element("div", { className: "cb-labelled" }, element("span", {}, "Positive answer"), wrapped(select));
    const positive = Answers.pickOne(select, answers, { none: () => (kind.value === "choices" ? "The first" : "None") });
    const after = shownAfter(question);
    const hasPositive = () => !["several", "text"].includes(kind.value);
    function refresh() {
      [answers.element.hidden, positiveField.hidden] = [kind.value === "text", !hasPositive()];
      positive.refresh();
    }
    kind.addEventListener("input", () => {
      answers.setKind(kind.value);
      refresh();
    });
    answers.element.addEventListener("input", refresh);
    refresh();
    const about = () => {
      const { shown_after } = after.read();
      const names = shown_after.map((value) => primary.rows().find((row) => row.value === value)?.label || value);
      return [KINDS[kind.value], question.required ? "required" : "optional", names.length && `after ${names.join(" or ")}`].filter(Boolean).join(" · ");
    };
    const card = Rows.card(
      { open, title: () => question.question || "New question", about },
      element("div", { className: "cb-pair" }, wording(question), labelled("Kind", kind)),
      answers.element,
      ticked(input(question, "required", { type: "checkbox" }), "Required"),
      after.element,
      element("details", {}, element("summary", {}, "Name and analysis"), element("div", { className: "cb-pair" }, nameField(question), positiveField)),
    );
    return {
      element: card.element,
      follow: () => [after.refresh(), card.refresh()],
      read: () => ({
        name: question.name.trim(),
        kind: kind.value,
        question: question.question,
        answers: kind.value === "text" ? [] : answers.read(),
        positive_answer: hasPositive() ? select.value : "",
        required: question.required,
        ...after.read(),
      }),
    };
  }

  function questionList(cards, blank) {
    const list = Rows.list({ rows: cards, noun: "question", add: "Add a question", className: "cards", blank, draw: (card) => [card.element] });
    return { element: list.element, read: () => cards.map((card) => card.read()) };
  }

  Rows.editors.other_questions = (questions, { options, store }) => {
    const cards = questions.map((question) => otherQuestion({ ...question, isRated: "rated" in options }, "refused" in options));
    followers.push(() => {
      for (const card of cards) card.follow();
      store();
    });
    const blank = { name: "", kind: "choices", question: "", answers: [], positive_answer: "", required: true, shown_after: [] };
    return questionList(cards, () => otherQuestion({ ...blank }, true));
  };

  Rows.editors.questionnaire = (questions, { options }) => {
    function draw(question, open) {
      const texts = Rows.texts(question.options, "option");
      const about = () => texts.read().filter(Boolean).join(" · ");
      const card = Rows.card({ open, title: () => question.question || "New question", about }, element("div", { className: "cb-pair" }, wording(question), nameField(question)), texts.element);
      return { element: card.element, read: () => ({ ...question, options: texts.read() }) };
    }
    const cards = questions.map((question) => draw(question, "refused" in options));
    return questionList(cards, () => draw({ name: "", question: "", options: ["", ""] }, true));
  };

  // A check's right answer is one of its own options if it has any, and otherwise one of the study's.
  Rows.editors.options = (texts, { form, options }) => {
    const own = Rows.texts(texts, "option");
    const study = JSON.parse(options.answers);
    const listed = study.filter((item) => !("from" in item));
    const rows = () => own.rows.map((row) => Object.assign(row, { value: row.text.trim(), label: row.text }));
    const hasOwn = () => own.read().some(Boolean);
    const answers = { rows: () => (hasOwn() ? rows() : listed), range: () => !hasOwn() && study.find((item) => "from" in item) };
    const right = Answers.pickOne(form.elements.answer, answers, { none: () => "None" });
    own.element.addEventListener("input", right.refresh);
    return own;
  };

  // Bring the question that is being edited into view, giving a primary answer that it follows.
  function aim(frame, scrolledTo) {
    const page = frame.contentDocument;
    const card = document.activeElement.closest(".cards > li");
    const questions = [...page.querySelectorAll("fieldset")].filter((each) => !each.querySelector("[name=answer]"));
    const edited = card && questions[[...card.parentElement.children].indexOf(card)];
    if (edited?.dataset.after) {
      const [value] = JSON.parse(edited.dataset.after);
      const controls = [...page.querySelectorAll("[name=answer]")];
      const control = controls.find((each) => each.value === value) ?? Object.assign(controls[0], { value });
      control.checked = true;
      for (const kind of ["input", "change"]) control.dispatchEvent(new Event(kind, { bubbles: true }));
    }
    const top = (edited ?? page.querySelector("fieldset"))?.getBoundingClientRect().top ?? 0;
    frame.contentWindow.scrollTo(0, (edited ? null : scrolledTo) ?? top - frame.clientHeight / 2);
  }

  // Each preview is a new frame, which neither flickers nor adds to the browser's history.
  function startPreview(panel) {
    const form = panel.closest("form");
    const [note, stage] = [panel.querySelector("[role=status]"), panel.querySelector(".cb-stage")];
    let [timer, latest, isInView] = [0, "", false];
    async function update() {
      const body = new URLSearchParams([...new FormData(form)].filter(([name]) => panel.dataset.fields.split(" ").includes(name)));
      const asked = `?${body}`;
      if (!isInView || asked === latest) return;
      latest = asked;
      // With the token in a header, the request is not recorded as a form that was sent.
      const headers = { "X-CSRFToken": form.elements.csrfmiddlewaretoken.value };
      const reply = await fetch(panel.dataset.preview, { method: "POST", body, headers }).then((sent) => sent.json()).catch(() => null);
      if (asked !== latest) return;
      note.textContent = reply ? reply.problem : "The preview could not be updated. What you typed is still here.";
      if (!reply) latest = "";
      if (reply?.samples !== undefined) stage.innerHTML = reply.samples;
      if (!reply?.page) return;
      const frame = element("iframe", { title: "The worker’s page", sandbox: "allow-same-origin allow-scripts", srcdoc: reply.page });
      frame.onload = () => {
        if (asked !== latest && frame.nextSibling) return frame.remove();
        aim(frame, frame.previousSibling?.contentWindow.scrollY);
        while (frame.previousSibling) frame.previousSibling.remove();
      };
      stage.append(frame);
    }
    form.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(update, 350);
    });
    new IntersectionObserver((seen) => {
      isInView = seen.at(-1).isIntersecting;
      update();
    }).observe(panel);
  }

  document.addEventListener("DOMContentLoaded", () => document.querySelectorAll("[data-preview]").forEach(startPreview));
})();
