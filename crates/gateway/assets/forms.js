// What scripts add to every page: a form that is on its way takes no second tap, a draft outlives a lost connection, and
// text can be copied. Each page works without them.

const RESEND_AFTER_MS = 8000;

/** The forms for which the gateway has just answered. */
const reached = new WeakSet();

/** @param {HTMLTextAreaElement} box */
const draftKey = (box) => `draft ${location.pathname} ${box.id}`;

// A page that loads after a form was sent is its answer, and holds the text again if that was refused.
const [visit] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
if (visit?.type === "navigate" && visit.redirectCount > 0) sessionStorage.removeItem(sessionStorage.getItem("sent") ?? "");
sessionStorage.removeItem("sent");
for (const box of document.querySelectorAll("textarea")) box.value ||= sessionStorage.getItem(draftKey(box)) ?? "";

document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLTextAreaElement) sessionStorage.setItem(draftKey(target), target.value);
});

/**
 * Sends a form only if the gateway answers, since a browser would otherwise leave the page for an error of its own.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function sendIfReachable(form, button) {
  const answer = await fetch("/healthz", { cache: "no-store" }).catch(() => undefined);
  form.querySelector(".unsent")?.remove();
  if (answer?.ok) {
    reached.add(form);
    return form.requestSubmit(button);
  }
  const words = "This was not sent, since the gateway cannot be reached. Try again.";
  form.prepend(Object.assign(document.createElement("p"), { className: "problem unsent", role: "alert", textContent: words }));
}

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.method !== "post" || event.defaultPrevented) return;
  if (form.ariaBusy) return event.preventDefault();
  const isInDoubt = !navigator.onLine || document.getElementById("connection")?.hasChildNodes();
  if (isInDoubt && !reached.delete(form)) {
    event.preventDefault();
    return void sendIfReachable(form, event.submitter);
  }
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), RESEND_AFTER_MS);
  const box = form.querySelector("textarea");
  if (box) sessionStorage.setItem("sent", draftKey(box));
});

// A page that the browser kept would show its sent text again, and could only repeat its forms' answers.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target instanceof HTMLTextAreaElement) target.form?.querySelector("button")?.click();
});

document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLElement && "copy" in target.dataset && target.previousSibling)) return;
  // Selected too, because a page on plain HTTP has no clipboard.
  getSelection()?.selectAllChildren(target.previousSibling);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(target.previousSibling.textContent ?? "");
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 2000);
});
