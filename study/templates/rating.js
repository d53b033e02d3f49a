"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const storageKey = `sctg-${data.sheet}`;
const hints = {
  grammar: "Is each sentence well formed?",
  flow: "Does each sentence follow from those before it?",
  topicality: "Does the text stay on its headline?",
};
const stored = () => JSON.parse(localStorage.getItem(storageKey)) ?? { page: 0, question: 0, answers: {} };
let state = stored();

function questions(item) {
  const answer = state.answers[item.token] ?? { accuracy: item.sentences.map(() => null) };
  const ask = (title, text, choices, holder, key) => ({
    title, text, choices,
    mark: holder[key] ?? null,
    set(mark) { holder[key] = mark; state.answers[item.token] = answer; },
  });
  const roles = item.labels.map((label, index) => label === "*"
    ? ask("No role was asked for", item.sentences[index], [], answer.accuracy, index)
    : ask([label, data.meanings[label]].filter(Boolean).join(": "), item.sentences[index], [0, 1], answer.accuracy, index));
  return [...roles, ...data.scales.map(([key, name]) => ask(name, hints[key], [1, 2, 3, 4, 5], answer, key))];
}

function add(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

function show() {
  const item = data.documents[state.page];
  const done = data.documents.filter((each) => questions(each).every((q) => q.mark !== null || !q.choices.length)).length;
  const total = data.documents.length;
  byId("status").textContent = `${data.rater}: document ${state.page + 1} of ${total}, ${done} finished${done === total ? ". Now save the file." : ""}`;
  byId("headline").textContent = item.headline;
  byId("questions").replaceChildren();
  questions(item).forEach((question, index) => {
    const row = add(byId("questions"), "div");
    row.className = "question";
    const words = add(row, "div");
    add(words, "small", question.title);
    words.append(question.text);
    for (const choice of question.choices) {
      const button = add(row, "button", question.choices.length === 2 ? ["0 No", "1 Yes"][choice] : choice);
      button.setAttribute("aria-pressed", question.mark === choice);
      button.onclick = () => answer(index, choice);
    }
    if (index === state.question) {
      row.setAttribute("aria-current", "true");
      row.scrollIntoView({ block: "nearest" });
    }
  });
}

function go(page, question) {
  state.page = Math.max(0, Math.min(data.documents.length - 1, page));
  state.question = Math.max(0, Math.min(questions(data.documents[state.page]).length - 1, question));
  localStorage.setItem(storageKey, JSON.stringify(state));
  show();
}

function answer(index, mark) {
  const asked = questions(data.documents[state.page]);
  if (!asked[index].choices.includes(mark)) return;
  asked[index].set(mark);
  const next = asked.findIndex((question, place) => place > index && question.choices.length);
  if (next >= 0) go(state.page, next);
  else if (state.page + 1 < data.documents.length) go(state.page + 1, 0);
  else go(state.page, index);
}

function save() {
  const text = JSON.stringify({ format: data.format, sheet: data.sheet, answers: state.answers }, null, 1);
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: `ratings-${data.rater}.json` }).click();
}

const actions = {
  arrowup: () => go(state.page, state.question - 1),
  arrowdown: () => go(state.page, state.question + 1),
  arrowleft: () => go(state.page - 1, 0),
  arrowright: () => go(state.page + 1, 0),
  s: save,
};
byId("back").onclick = actions.arrowleft;
byId("next").onclick = actions.arrowright;
byId("save").onclick = save;
document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const isMark = /^\d$/.test(event.key);
  const action = isMark ? () => event.repeat || answer(state.question, Number(event.key)) : actions[event.key.toLowerCase()];
  if (action) { event.preventDefault(); action(); }
};
// A second tab of this page must not write old answers over new ones.
window.onstorage = () => { state = stored(); show(); };
show();
