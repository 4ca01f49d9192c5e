// The card's side of MCP Apps. It reaches the gateway only through the host, and shows all that it gets as text.

/** @typedef {{ tone: string, label: string, note?: string, cause?: string }} Standing */

/**
 * @typedef {object} Task
 * @property {string} [task_id]
 * @property {string} [status]
 * @property {string} [device_name]
 * @property {string} [output]
 * @property {string} [tail]
 * @property {string} [cursor]
 * @property {boolean} [more]
 * @property {Standing} [standing]
 * @property {{ summary: string, url: string }} [approval]
 * @property {{ question_id: string, text: string, options: string[], url: string }} [question]
 * @property {{ message: string }} [error]
 */

const UNFINISHED = ["queued", "running", "needs_approval", "needs_input"];
const SHOWN_LINES = 8;
const SHOWN_CHARACTERS = 800;
const PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 15000;
const FAILURES_TO_TELL = 3;
const PATIENCE_MS = 60000;
const SETTLE_MS = 700;

const root = document.documentElement;
/** @type {Map<number, (result: any) => void>} */
const awaited = new Map();
let lastId = 0;
let following = false;
let output = "";

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {object} message */
const post = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

/**
 * Gives undefined if the host refuses, or does not answer.
 * @param {string} method
 * @param {object} params
 * @returns {Promise<any>}
 */
function request(method, params) {
  post({ id: ++lastId, method, params });
  return new Promise((resolve) => {
    awaited.set(lastId, resolve);
    setTimeout(resolve, PATIENCE_MS);
  });
}

/**
 * @param {any} result a tool's
 * @returns {Task}
 */
const taskOf = (result) => ({ ...result?.structuredContent, standing: result?._meta?.["longarm/standing"] });

/**
 * Spells out invisible and reordering characters, so that what is read is what will run.
 * @param {string | undefined} text
 */
const exact = (text) =>
  text?.replace(/[^\P{C}\n\t]|[^\P{Z} ]/gu, (hidden) => `⟨U+${hidden.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}⟩`);

/** @param {string} text */
// oxlint-disable-next-line no-control-regex
const withoutEscapes = (text) => text.replace(/\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[ -/]*[0-~])|[\0-\x08\x0b-\x1f]/g, "");

/**
 * @param {string} id
 * @param {string | undefined} text
 */
function write(id, text) {
  Object.assign(element(id), { textContent: text ?? "", hidden: !text });
}

/**
 * @param {Task} task
 * @param {string} text
 */
async function answer(task, text) {
  const asked = { task_id: task.task_id, question_id: task.question?.question_id, text, wait_seconds: 10 };
  element("question").inert = true;
  /** @type {Task | undefined} */
  const result = (await request("tools/call", { name: "task_input", arguments: asked }))?.structuredContent;
  const isTaken = result && !result.error;
  Object.assign(element("question"), { inert: false, hidden: Boolean(isTaken) });
  if (!isTaken) return write("problem", result?.error?.message ?? "The chat did not pass the answer on. Open the task to give it.");
  const told = `The user answered task ${task.task_id}'s question: ${text}`;
  await request("ui/update-model-context", { content: [{ type: "text", text: told }] });
}

/**
 * A question is drawn once, so that its buttons stay under the finger, and at first it takes no tap.
 * @param {Task} task
 */
function showQuestion(task) {
  const [section, question] = [element("question"), task.question];
  if (section.dataset.shown === (question?.question_id ?? "")) return;
  section.dataset.shown = question?.question_id ?? "";
  Object.assign(section, { hidden: !question, inert: true });
  setTimeout(() => (section.inert = false), SETTLE_MS);
  write("asked", question?.text);
  const button = (/** @type {string} */ text) =>
    Object.assign(document.createElement("button"), { textContent: text, onclick: () => answer(task, text) });
  element("options").replaceChildren(...(question?.options ?? []).map(button));
  element("other").onclick = () => request("ui/open-link", { url: question?.url });
}

/** @param {Task} task */
function show(task) {
  const status = task.status ?? "failed";
  const bare = { tone: "idle", label: status[0].toUpperCase() + status.slice(1).replace("_", " "), cause: task.error?.message };
  /** @type {Standing} */
  const standing = task.standing ?? bare;
  output = withoutEscapes(task.tail ?? output + (task.output ?? "")).slice(-SHOWN_CHARACTERS);
  root.dataset.tone = standing.tone;
  write("status", standing.label);
  write("device", task.device_name && `on ${task.device_name}`);
  write("lines", output.trimEnd().split("\n").slice(-SHOWN_LINES).join("\n"));
  write("problem", [standing.note, standing.cause].filter(Boolean).join(" "));
  write("summary", exact(task.approval?.summary));
  element("approval").hidden = !task.approval;
  element("review").onclick = () => request("ui/open-link", { url: task.approval?.url });
  showQuestion(task);
  element("open").hidden = !task.task_id;
  element("open").onclick = () => request("ui/open-link", { url: `${root.dataset.console}/tasks/${task.task_id}` });
}

/**
 * It asks without waiting, so that it never counts as a caller who saw the end, and the person is still notified.
 * @param {Task} task
 */
async function follow(task) {
  following = true;
  // A task that the gateway has stored, and cannot read just now, comes with no status.
  if (task.task_id) task.status ??= "queued";
  show(task);
  if (!UNFINISHED.includes(task.status ?? "")) return;
  for (let pause = PAUSE_MS, failures = 0; UNFINISHED.includes(task.status ?? ""); ) {
    await new Promise((resolve) => setTimeout(resolve, task.more && !failures ? 100 : pause));
    if (!following) return;
    const asked = { task_id: task.task_id, cursor: task.cursor, wait_seconds: 0 };
    const next = taskOf(await request("tools/call", { name: "task_status", arguments: asked }));
    const moved = next.status && (next.output || next.status !== task.status);
    pause = moved ? PAUSE_MS : Math.min(pause * 1.2, LONGEST_PAUSE_MS);
    failures = next.status ? 0 : failures + 1;
    if (next.status) show((task = next));
    if (failures === FAILURES_TO_TELL) write("problem", "This card has lost touch, and keeps trying. Open the task to see how it stands.");
  }
  const text = `Task ${task.task_id} has ended: ${task.status}. task_status gives its result.`;
  await request("ui/update-model-context", { content: [{ type: "text", text }] });
}

/** @param {{ theme?: string } | undefined} context */
function adopt(context) {
  if (context?.theme) root.dataset.theme = context.theme;
}

addEventListener("message", ({ source, data }) => {
  if (source !== parent || data?.jsonrpc !== "2.0") return;
  const { id, method, params } = data;
  if (!method) {
    awaited.get(id)?.(data.result);
    awaited.delete(id);
  } else if (method === "ui/notifications/tool-result" && !following) {
    void follow(taskOf(params));
  } else if (method === "ui/notifications/tool-cancelled" && !following) {
    write("status", "The call was stopped; its task may go on");
  } else if (method === "ui/notifications/host-context-changed") {
    adopt(params);
  } else if (method === "ping" || method === "ui/resource-teardown") {
    following &&= method === "ping";
    post({ id, result: {} });
  } else if (id !== undefined) {
    post({ id, error: { code: -32601, message: "Method not found" } });
  }
});

const appInfo = { name: "Longarm task card", version: "1" };
adopt((await request("ui/initialize", { appInfo, appCapabilities: {}, protocolVersion: "2026-01-26" }))?.hostContext);
post({ method: "ui/notifications/initialized", params: {} });
new ResizeObserver(() => {
  post({ method: "ui/notifications/size-changed", params: { height: Math.ceil(document.body.offsetHeight) } });
}).observe(document.body);
