"use strict";
// The questions, the rater's answers, and how they are kept and saved. Drawing them is the next script's job.
const data = JSON.parse(document.getElementById("data").textContent);

const ROLE_KEYS = "123456789abcdefghijklmopqrtuvwxyz"; // N and S are taken
const YES_OR_NO = [{ mark: 0, key: "0", name: "No" }, { mark: 1, key: "1", name: "Yes" }];
const ONE_TO_FIVE = [1, 2, 3, 4, 5].map((mark) => ({ mark, key: String(mark), name: String(mark) }));
const sentenceField = data.blind ? "roles" : "accuracy";
const roleChoices = data.schemas.map((roles) => [
  ...roles.map(([name, meaning], index) => ({ mark: name, key: ROLE_KEYS[index], name, meaning })),
  { mark: data.noRole, key: "0", name: "None of these" },
]);

// Every question on the page, in order. Each has either a `sentence` (its index) or a `scale`.
const questions = data.documents.flatMap((item, page) => {
  const ask = (key, more) => ({ id: `${item.token}/${key}`, key, page, ...more });
  const choices = data.blind ? roleChoices[item.schema] : YES_OR_NO;
  return [
    ...item.sentences
      .map((_, sentence) => ask(`${sentenceField}.${sentence}`, { sentence, choices }))
      .filter(({ sentence }) => data.blind || item.labels[sentence] !== "*"),
    ...data.scales.map(([scale, name]) => ask(scale, { scale, name, choices: ONE_TO_FIVE })),
  ];
});

const storageKey = `sctg-${data.sheet}`;
const given = {}; // { mark, time } by question id
let storageWorks = true;

const markOf = (question) => given[question.id]?.mark;
const isBlank = (question) => markOf(question) === undefined;

// The blanks that the rater has gone past.
function skippedQuestions() {
  const last = questions.map(isBlank).lastIndexOf(false);
  return questions.slice(0, last + 1).filter(isBlank);
}

function give(question, mark) {
  // A changed answer is the later one, even if the clock was set back.
  const time = Math.max(Date.now() / 1000, (given[question.id]?.time ?? 0) + 0.001);
  given[question.id] = { mark, time };
}

// Take in what an earlier visit or another tab has stored, and return the question that it was at.
function recall() {
  try {
    const stored = JSON.parse(localStorage.getItem(storageKey));
    for (const [id, answer] of Object.entries(stored.given)) {
      if (answer.time > (given[id]?.time ?? 0)) given[id] = answer;
    }
    return questions[stored.at];
  } catch {
    return undefined; // nothing is stored, or storage is refused
  }
}

function remember(at) {
  recall();
  try {
    localStorage.setItem(storageKey, JSON.stringify({ at: questions.indexOf(at), given }));
    storageWorks = true;
  } catch {
    storageWorks = false;
  }
}

function fileText() {
  const answers = {};
  for (const question of questions.filter((each) => !isBlank(each))) {
    const { token, sentences } = data.documents[question.page];
    const answer = (answers[token] ??= { [sentenceField]: sentences.map(() => null), times: {} });
    if (question.scale) answer[question.scale] = markOf(question);
    else answer[sentenceField][question.sentence] = markOf(question);
    answer.times[question.key] = given[question.id].time;
  }
  return JSON.stringify({ format: data.format, sheet: data.sheet, answers }, null, 1);
}
