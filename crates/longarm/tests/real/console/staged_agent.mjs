// The scripted agent behind a prompter: one everyday message is swapped for the script of a believable turn.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const update = (update) =>
  `[[raw ${JSON.stringify({ jsonrpc: "2.0", method: "session/update", params: { sessionId: "SESSION", update } })}]]`;
const did = (kind, title, more) =>
  update({ sessionUpdate: "tool_call", toolCallId: title, kind, title, status: "completed", ...more });
const source = (line) => `def add_vat(cents: int, rate: Decimal) -> int:\n    gross = cents * (1 + rate)\n    ${line}\n`;
const diff = {
  type: "diff",
  path: "billing/vat.py",
  oldText: source("return int(gross)"),
  newText: source("return int(gross.quantize(1, ROUND_HALF_UP))"),
};

const SCRIPT = [
  did("read", "Read billing/vat.py"),
  "[[sleep 100]][[say The totals are a cent short because `add_vat` **truncates** instead of rounding.]][[wait go]]",
  did("edit", "Edit billing/vat.py", { content: [diff], locations: [{ path: diff.path }] }),
  "[[sleep 100]][[usage 41200 200000]][[say That should mend it. I will run the tests to be sure.]]",
  "[[ask pytest tests/test_invoices.py]]",
].join("");

const agent = spawn(process.argv[2], { stdio: ["pipe", "inherit", "inherit"] });
for await (const line of createInterface(process.stdin)) {
  const request = JSON.parse(line);
  const block = request.params?.prompt?.[0];
  if (block?.text.includes("invoice")) block.text = SCRIPT;
  agent.stdin.write(`${JSON.stringify(request)}\n`);
}
agent.stdin.end();
