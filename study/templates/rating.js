// The page: one document at a time, with the highlight on the question that has the focus.
const byId = (id) => document.getElementById(id);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const countDocuments = (some) => new Set(some.map((question) => question.page)).size;

const rows = new Map(); // the element of each question of the open document
let current = recall() ?? questions[0];
let unsaved = false;

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addRow(parent, title, note, text, question) {
  const row = add(parent, "div", { className: "row" });
  const words = add(row, "div", { className: "words" });
  const heading = add(words, "small");
  if (title) add(heading, "b", { textContent: title });
  heading.append(title ? " " : "", note);
  add(words, "p", { textContent: text, dir: "auto" });
  if (question) addChoices(row, words, question);
}

function addChoices(row, words, question) {
  rows.set(question, row);
  words.id = `words-${question.key}`;
  row.classList.add("question", question.scale ? "scale" : sentenceField);
  row.tabIndex = 0;
  row.setAttribute("role", "group");
  row.setAttribute("aria-labelledby", words.id);
  const choices = add(row, "div", { className: "choices" });
  for (const { mark, key, name, meaning } of question.choices) {
    const button = add(choices, "button", { tabIndex: key ? -1 : 0, title: meaning ?? "" });
    if (key && !question.scale) add(button, "kbd", { textContent: key });
    button.append(name);
    // Nothing moves under the pointer, and the second half of a double click is no answer.
    button.onclick = (event) => {
      if (event.detail < 2) answer(question, mark, { scroll: false });
    };
    button.onmousedown = (event) => event.preventDefault(); // `answer` places the focus
  }
}

function openDocument(page) {
  const { headline, sentences, labels, schema } = data.documents[page];
  const asked = questions.filter((question) => question.page === page);
  const meanings = new Map(data.schemas[schema]);
  const hints = {
    grammar: "Is each sentence well formed?",
    flow: "Does each sentence follow from those before it?",
    topicality: headline ? "Does the text stay on its headline?" : "Does the text stay on one topic?",
  };
  rows.clear();
  for (const id of ["sentences", "scales", "roles"]) byId(id).replaceChildren();
  byId("headline").textContent = headline || "(No headline)";
  byId("whole-headline").textContent = headline;
  byId("whole-text").textContent = sentences.join(" ");
  sentences.forEach((text, index) => {
    const question = asked.find(({ sentence }) => sentence === index);
    if (!question) addRow(byId("sentences"), "", "No role was asked for. Just read it.", text);
    else if (data.blind) addRow(byId("sentences"), "", `Sentence ${index + 1} of ${sentences.length}`, text, question);
    else addRow(byId("sentences"), labels[index], meanings.get(labels[index]) ?? "", text, question);
  });
  for (const question of asked.filter(({ scale }) => scale)) {
    addRow(byId("scales"), question.name, "", hints[question.scale], question);
  }
  for (const [name, meaning] of meanings) {
    add(byId("roles"), "dt", { textContent: name });
    add(byId("roles"), "dd", { textContent: meaning });
  }
  scrollTo(0, 0);
}

// Bring the marks, counts and buttons up to date.
function refresh() {
  const blanks = questions.filter(isBlank);
  const skipped = new Set(skippedQuestions());
  const total = data.documents.length;
  for (const [question, row] of rows) {
    row.classList.toggle("skipped", skipped.has(question));
    row.querySelectorAll("button").forEach((button, index) => {
      button.setAttribute("aria-pressed", question.choices[index].mark === markOf(question));
    });
  }
  byId("place").textContent = `${current.page + 1} of ${total}`;
  byId("status").textContent = `${total - countDocuments(blanks)} finished · ${data.rater}`;
  Object.assign(byId("progress"), { max: questions.length, value: questions.length - blanks.length });
  Object.assign(byId("skipped"), { textContent: `${skipped.size} skipped`, disabled: !skipped.size });
  byId("back").disabled = current.page === 0;
  byId("next").disabled = current.page === total - 1;
  byId("next").classList.toggle("primary", !byId("next").disabled && ![...rows.keys()].some(isBlank));
  byId("save").classList.toggle("primary", !blanks.length);
  byId("no-storage").hidden = storageWorks;
  byId("kept").hidden = !storageWorks;
}

function goTo(question, { scroll = true } = {}) {
  if (!question) return;
  if (!rows.has(question)) openDocument(question.page);
  current = question;
  remember(current);
  refresh();
  rows.get(question).focus({ preventScroll: true });
  highlight(question);
  if (scroll) rows.get(question).scrollIntoView({ block: "nearest" });
}

function highlight(chosen) {
  for (const [question, row] of rows) {
    if (question === chosen) row.setAttribute("aria-current", "true");
    else row.removeAttribute("aria-current");
  }
}

const isHighlighted = () => rows.get(current).hasAttribute("aria-current");
const beside = (question, step) => questions[questions.indexOf(question) + step];

// The last answer on a document leads to a button, not to the next document, so a doubled press rates nothing unread.
function answer(question, mark, options) {
  give(question, mark);
  unsaved = true;
  const next = beside(question, 1);
  goTo(rows.has(next) ? next : question, options);
  if (!rows.has(next)) ["next", "skipped", "save"].map(byId).find((button) => !button.disabled).focus();
}

function stepQuestion(step) {
  const question = isHighlighted() ? beside(current, step) : current;
  if (rows.has(question)) goTo(question);
}

function stepDocument(step) {
  goTo(questions.find(({ page }) => page === current.page + step), { scroll: false });
}

function findSkipped() {
  const skipped = new Set(skippedQuestions());
  const after = questions.indexOf(current) + 1;
  goTo([...questions.slice(after), ...questions.slice(0, after)].find((question) => skipped.has(question)));
}

function askToSave() {
  const blanks = questions.filter(isBlank);
  if (!blanks.length) return save();
  const verb = blanks.length === 1 ? "has" : "have";
  const left = `${counted(blanks.length, "question")} in ${counted(countDocuments(blanks), "document")}`;
  byId("left").textContent = `${left} ${verb} no answer.`;
  byId("unfinished").showModal();
}

function save() {
  const href = URL.createObjectURL(new Blob([fileText()], { type: "application/json" }));
  const download = `ratings-${data.rater}.json`;
  Object.assign(document.createElement("a"), { href, download }).click();
  unsaved = false;
  const answered = questions.filter((question) => !isBlank(question)).length;
  byId("file-name").textContent = download;
  byId("saved-count").textContent = `It holds ${answered} of ${questions.length} answers.`;
  byId("saved").showModal();
}

// A dialog's button closes it, gives the focus back to the questions, and then does its own job.
const dialogActions = { "save-anyway": save, "find-first": () => goTo(questions.find(isBlank)) };
for (const dialog of document.querySelectorAll("dialog")) {
  const close = (event) => {
    event.preventDefault();
    dialog.close();
    goTo(current, { scroll: false });
    dialogActions[event.submitter?.id]?.();
  };
  dialog.oncancel = close;
  dialog.querySelector("form").onsubmit = close;
}

const keyActions = {
  arrowup: () => stepQuestion(-1),
  arrowdown: () => stepQuestion(1),
  arrowleft: () => stepDocument(-1),
  arrowright: () => stepDocument(1),
  n: findSkipped,
  s: askToSave,
};
byId("back").onclick = keyActions.arrowleft;
byId("next").onclick = keyActions.arrowright;
byId("skipped").onclick = findSkipped;
byId("save").onclick = askToSave;
byId("open-guide").onclick = () => {
  byId("guide").showModal();
  byId("guide").scrollTop = 0; // its button, which takes the focus, is at the bottom
};

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const key = event.key.toLowerCase();
  const choice = isHighlighted() && current.choices.find((each) => each.key === key);
  if (!choice && !keyActions[key]) return;
  event.preventDefault();
  if (!choice) keyActions[key]();
  else if (!event.repeat) answer(current, choice.mark);
};
document.addEventListener("focusin", (event) => {
  const focused = [...rows.keys()].find((question) => rows.get(question).contains(event.target));
  current = focused ?? current;
  highlight(focused);
});
window.onstorage = () => {
  recall();
  refresh();
};
window.onbeforeunload = (event) => {
  if (unsaved && !storageWorks) event.preventDefault();
};

history.scrollRestoration = "manual";
goTo(current, { scroll: beside(current, -1)?.page === current.page });
