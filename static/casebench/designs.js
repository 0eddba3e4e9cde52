"use strict";

// The editors of factors and of groups of workers. Whatever picks a factor, a level or an attribute
// holds on to the thing and not to its name, so that renaming it loses nothing.
(() => {
  const { element, input, labelled } = Rows;
  const picks = (...controls) => element("div", { className: "cb-picks" }, ...controls);
  const named = (things, name) => things.find((each) => each.name === name) ?? { name, values: () => [] };
  // Each factor or attribute has a `name`, and `values()` that each have a `name` too.
  let [factors, screener, links] = [[], [], []];
  const followers = [];
  const follow = () => followers.forEach((follower) => follower());
  function leading(editor) {
    editor.element.addEventListener("input", follow);
    return editor;
  }
  function following(list, store, read) {
    followers.push(() => [list.redraw(), store()]);
    return { element: list.element, read };
  }

  // What was picked stays on offer after it is removed, so that saving refuses it by name.
  function picker(offered, picked, { label, none, text = (each) => each.name, pick }) {
    const all = [...new Set([...offered, picked])].filter(Boolean);
    const select = element("select", { className: "cb-input", ariaLabel: label }, new Option(none, ""), ...all.map((each) => new Option(text(each), "", false, each === picked)));
    select.oninput = () => pick(all[select.selectedIndex - 1]);
    return select;
  }

  // Draw a list again after a pick that changes its controls, and keep the keyboard's place.
  function redrawInPlace(list) {
    const controls = () => [...list.element.querySelectorAll("select, input")];
    const at = controls().indexOf(document.activeElement);
    list.redraw();
    controls()[at]?.focus();
    Rows.changed(list.element);
  }

  let radios = 0;
  function factorCard(given, open, hasSlots) {
    const newLevel = ({ name = "", wording = "" } = {}) => ({
      typed: name,
      wording,
      get name() {
        return this.typed.trim() || this.wording.trim().slice(0, 100).trim();
      },
    });
    const levels = given.levels.map(newLevel);
    let reference = levels.find((level) => level.name && level.name === given.reference) ?? levels[0];
    const group = `reference-${radios++}`;
    function draw(level, number) {
      // The form attribute names no form, which keeps the buttons out of what is sent.
      const radio = element("input", { type: "radio", name: group, checked: level === reference, ariaLabel: `Level ${number} is the reference`, oninput: () => (reference = level) });
      radio.setAttribute("form", "none");
      const wording = hasSlots && input(level, "wording", { className: "cb-input cb-wording", placeholder: "Wording", ariaLabel: `Wording of level ${number}` });
      const name = input(level, "typed", { className: "cb-input cb-short", placeholder: "Short name", maxLength: 100, readOnly: !hasSlots, ariaLabel: `Short name of level ${number}` });
      return [picks(wording, name, element("label", { className: "cb-tick" }, radio, "Reference"))];
    }
    const list = Rows.list({ rows: levels, noun: "level", add: "Add a level", draw, blank: newLevel, textKey: hasSlots && "wording", most: hasSlots ? 50 : Math.max(levels.length, 2) });
    const values = () => levels.filter((level) => level.name);
    const factor = {
      typed: given.name,
      get name() {
        return this.typed.trim();
      },
      values,
      read: () => ({
        name: factor.name,
        levels: levels.map(({ name, wording }) => ({ name, wording })),
        reference: values().includes(reference) ? reference.name : "",
      }),
    };
    const about = () => values().map((level) => level.name).join(" · ");
    const name = labelled(hasSlots ? "Name, as in its slot" : "Name", input(factor, "typed", { maxLength: 100, readOnly: !hasSlots }));
    factor.element = Rows.card({ open, title: () => factor.name || "New factor", about }, name, list.element).element;
    return factor;
  }

  Rows.editors.factors = (stored, { form, options }) => {
    const texts = [...form.querySelectorAll("textarea[name^=vignette_]")];
    const blank = (name = "") => factorCard({ name, levels: [{}, {}] }, true, true);
    factors = stored.map((factor) => factorCard(factor, "refused" in options, texts.length > 0));
    const list = Rows.list({ rows: factors, noun: "factor", add: "Add a factor", className: "cards", blank, draw: (factor) => [factor.element], most: texts.length ? 20 : Math.max(factors.length, 2) });
    // A slot that has no factor yet is offered as a button.
    const offers = element("span", { className: "cb-row" });
    function offer() {
      const slots = texts.flatMap((text) => [...text.value.matchAll(/\{\{|\}\}|\{([^{}\n]*)\}/g)].map((found) => found[1]?.trim()));
      const lacking = [...new Set(slots)].filter((slot) => slot && slot !== "query" && !factors.some((factor) => factor.name === slot));
      offers.replaceChildren(...lacking.map((slot) => element("button", { type: "button", className: "cb-button", onclick: () => add(slot) }, `Add {${slot}}`)));
    }
    function add(slot) {
      for (const factor of factors) factor.element.open = false;
      factors.push(blank(slot));
      list.redraw();
      Rows.changed(list.element);
      factors.at(-1).element.querySelector(".cb-wording").focus();
    }
    list.foot.append(offers);
    for (const source of [...texts, list.element]) source.addEventListener("input", offer);
    offer();
    return leading({ element: list.element, read: () => factors.map((factor) => factor.read()) });
  };

  // A term is one value of a factor or an attribute. Those of a link attribute are typed.
  function termFor(things, { name, value }) {
    const thing = named(things, name);
    return { thing, value: thing.isTyped ? { name: value } : named(thing.values(), value) };
  }
  const readTerms = (terms) => terms.map(({ thing, value }) => ({ name: thing.name, value: value.name })).sort((a, b) => (a.name < b.name ? -1 : 1));
  function termPickers(terms, things, { most, label, none, changed }) {
    const offered = things.filter((thing) => thing.name).flatMap((thing) => (thing.isTyped ? [{ name: "" }] : thing.values()).map((value) => ({ thing, value })));
    const text = ({ thing, value }) => (thing.isTyped ? `${thing.name} is…` : `${thing.name}: ${value.name}`);
    return [...terms, null].slice(0, most).flatMap((term, at) => {
      const others = offered.filter((each) => !terms.some((held) => held !== term && held.thing === each.thing));
      if (!term && !others.length && terms.length) return [];
      const choices = others.map((each) => (term && each.thing === term.thing && (each.value === term.value || each.thing.isTyped) ? term : each));
      function pick(chosen) {
        terms.splice(at, 1, ...(chosen ? [chosen] : []));
        changed();
      }
      const select = picker(choices, term, { label: `${label}, part ${at + 1}`, none: at ? "and…" : none, text, pick });
      return term?.thing.isTyped ? [select, input(term.value, "name", { ariaLabel: `${label}, value of part ${at + 1}` })] : [select];
    });
  }

  Rows.editors.ruled_out = (stored, { store }) => {
    const rows = stored.map((terms) => terms.map((term) => termFor(factors, term)));
    const draw = (terms, number) => [picks(...termPickers(terms, factors, { label: `Combination ${number}`, none: "Choose a level", changed: () => redrawInPlace(list) }))];
    const list = Rows.list({ rows, noun: "combination", add: "Rule a combination out", draw, blank: () => [] });
    return following(list, store, () => rows.map(readTerms));
  };

  Rows.editors.interactions = (stored, { store }) => {
    const rows = stored.map((pair) => pair.map((name) => named(factors, name)));
    const side = (pair, at, number) => picker(factors, pair[at], { label: `Interaction ${number}, factor ${at + 1}`, none: "Choose a factor", pick: (factor) => (pair[at] = factor) });
    const draw = (pair, number) => [picks(side(pair, 0, number), "×", side(pair, 1, number))];
    const list = Rows.list({ rows, noun: "interaction", add: "Add an interaction", draw, blank: () => [] });
    return following(list, store, () => rows.map((pair) => pair.filter(Boolean).map((factor) => factor.name)));
  };

  function screenerCard(given, open) {
    const answers = Answers.editor(given.answers, "choices");
    if (!given.answers.length) answers.setKind("choices");
    const accepted = Answers.pickSeveral(given.accepted, answers, answers.rows);
    answers.element.addEventListener("input", accepted.refresh);
    const wrappers = new Map();
    function wrapped(row) {
      if (!wrappers.has(row)) wrappers.set(row, Object.defineProperty({}, "name", { get: () => row.value }));
      return wrappers.get(row);
    }
    const question = {
      typed: given.name,
      question: given.question,
      get name() {
        const words = this.question.normalize("NFKD").toLowerCase().match(/[a-z][a-z0-9]*/g);
        return this.typed.trim() || (words?.slice(0, 4).join("_").slice(0, 36) ?? `question_${screener.indexOf(this) + 1}`);
      },
      values() {
        const ticked = accepted.read();
        return answers.rows().filter((row) => row.value && (!ticked.length || ticked.includes(row.value))).map(wrapped);
      },
      read: () => ({ name: question.name, question: question.question, answers: answers.read(), accepted: accepted.read() }),
    };
    question.element = Rows.card(
      { open, title: () => question.question || "New question", about: () => `Accepted: ${accepted.read().join(" · ") || "any answer"}` },
      element("div", { className: "cb-pair" }, labelled("Question", input(question, "question", { maxLength: 500 })), labelled("Attribute’s name", input(question, "typed", { placeholder: "Made from the question", maxLength: 40 }))),
      answers.element,
      element("div", { className: "cb-labelled", role: "group", ariaLabel: "Accepted answers" }, element("span", {}, "Accepted answers. With none ticked, any will do."), accepted.element),
    ).element;
    return question;
  }

  Rows.editors.screener = (stored, { options }) => {
    screener = stored.map((question) => screenerCard(question, "refused" in options));
    const blank = () => screenerCard({ name: "", question: "", answers: [], accepted: [] }, true);
    const list = Rows.list({ rows: screener, noun: "question", add: "Add a question", className: "cards", blank, draw: (question) => [question.element], most: 10 });
    return leading({ element: list.element, read: () => screener.map((question) => question.read()) });
  };

  Rows.editors.link_attributes = (stored) => {
    const blank = (name = "") => ({ name, isTyped: true });
    links = stored.map((name) => blank(name));
    const draw = (link, number) => [input(link, "name", { ariaLabel: `Name of attribute ${number}`, maxLength: 40 })];
    const list = Rows.list({ rows: links, noun: "attribute", add: "Add an attribute", draw, blank, most: 10 });
    return leading({ element: list.element, read: () => links.map((link) => link.name) });
  };

  Rows.editors.quotas = (stored, { store }) => {
    const attributes = () => [...screener, ...links];
    const rows = stored.map(({ group, percent }) => ({ terms: group.map((term) => termFor(attributes(), term)), percent }));
    const draw = (quota, number) => [
      picks(
        ...termPickers(quota.terms, attributes(), { most: 2, label: `Group of quota ${number}`, none: "Choose a group", changed: () => redrawInPlace(list) }),
        element("label", { className: "cb-tick cb-share" }, "at most", input(quota, "percent", { type: "number", step: "any", ariaLabel: `Quota ${number}, at most this percentage` }), "%"),
      ),
    ];
    const list = Rows.list({ rows, noun: "quota", add: "Add a quota", draw, blank: () => ({ terms: [], percent: "50" }) });
    return following(list, store, () => rows.map(({ terms, percent }) => ({ group: readTerms(terms), percent })));
  };

  Rows.editors.choice_by_name = (rows, { options }) => {
    const { noun, names, what, values } = JSON.parse(options.offered);
    const labels = new Map(values);
    // A settings file may write a value in another case.
    for (const row of rows) row.value = [...labels.keys()].find((value) => value.toLowerCase() === row.value.toLowerCase()) ?? row.value;
    const draw = (row, number) => [
      picks(
        picker(names, row.name, { label: `Name of ${noun} ${number}`, none: `Choose a ${noun}`, text: String, pick: (name = "") => (row.name = name) }),
        picker([...labels.keys()], row.value, { label: `The ${what} of ${noun} ${number}`, none: `Choose its ${what}`, text: (value) => labels.get(value) ?? value, pick: (value = "") => (row.value = value) }),
      ),
    ];
    const list = Rows.list({ rows, noun, add: `Set this for a ${noun}`, draw, blank: () => ({ name: "", value: "" }) });
    return { element: list.element, read: () => rows };
  };

  Rows.editors.planned_groups = (stored, { options, store }) => {
    const others = JSON.parse(options.others).map((name) => ({ name }));
    const attributes = () => [...screener, ...links, ...others].filter((each) => each.name);
    const rows = stored.map((name) => ({ attribute: named(attributes(), name) }));
    const draw = (row, number) => [picker(attributes(), row.attribute, { label: `Comparison ${number}`, none: "Choose an attribute", pick: (attribute) => (row.attribute = attribute) })];
    const list = Rows.list({ rows, noun: "comparison", add: "Add a comparison", draw, blank: () => ({}) });
    return following(list, store, () => rows.map((row) => row.attribute?.name ?? ""));
  };
})();
