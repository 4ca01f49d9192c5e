// What scripts add to the console: live regions, copy buttons and local times. Every page works without them.

const RETRY_MS = 3000;
const NEAR_END_PX = 120;

/**
 * Makes `shown`'s children equal to `fresh`'s, touching only what differs, so that focus, selection and typing survive.
 * @param {Node} shown
 * @param {Node} fresh
 */
function morphChildren(shown, fresh) {
  const wanted = new Set(Array.from(fresh.childNodes, idOf));
  let old = shown.firstChild;
  for (const next of Array.from(fresh.childNodes)) {
    const kept = counterpart(old, next, wanted);
    if (!kept) {
      shown.insertBefore(next, old);
      continue;
    }
    while (old && old !== kept) old = removeNode(old);
    old = kept.nextSibling;
    morph(kept, next);
  }
  while (old) old = removeNode(old);
}

/**
 * The node from `old` on that `next` is a new version of. One with an id is only ever updated to the same id, so an
 * approval never turns into another under a finger.
 * @param {ChildNode | null} old
 * @param {Node} next
 * @param {Set<string>} wanted ids that are yet to be matched, and must not be passed over
 */
function counterpart(old, next, wanted) {
  for (; old; old = old.nextSibling) {
    if (old.nodeName === next.nodeName && idOf(old) === idOf(next)) return old;
    if (!idOf(next) && (!idOf(old) || wanted.has(idOf(old)))) break;
  }
  return null;
}

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function morph(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  // Whether a fold is open is the person's choice.
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  morphChildren(shown, fresh);
}

/** @param {Node} node */
const idOf = (node) => (node instanceof Element ? node.id : "");

/** @param {ChildNode} node */
function removeNode(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

const distanceToEnd = () => document.documentElement.scrollHeight - innerHeight - scrollY;
const scrollToEnd = () => scrollTo(0, document.documentElement.scrollHeight);

/** @param {string} text */
function showConnection(text) {
  document.getElementById("connection")?.replaceChildren(text);
}

/** @param {HTMLElement} region */
function keepLive(region) {
  const follows = "follow" in region.dataset;
  /** @type {EventSource | undefined} */
  let source;
  /** @type {string[]} */
  let lines = [];

  // A hidden page lets go, since a browser has only six connections to a site.
  function connect() {
    source?.close();
    if (document.hidden) return;
    source = new EventSource(location.pathname + location.search);
    source.addEventListener("message", ({ data }) => {
      /** @type {{ keep: number, lines: string[] }} */
      const change = JSON.parse(data);
      const wasAtEnd = distanceToEnd() < NEAR_END_PX;
      const fresh = document.createElement("template");
      lines = lines.slice(0, change.keep).concat(change.lines);
      fresh.innerHTML = lines.join("\n");
      morphChildren(region, fresh.content);
      showConnection("");
      if (follows && wasAtEnd) scrollToEnd();
    });
    source.addEventListener("error", () => {
      showConnection("Reconnecting…");
      if (source?.readyState === EventSource.CLOSED) setTimeout(connect, RETRY_MS);
    });
  }

  document.addEventListener("visibilitychange", connect);
  connect();
  if (follows) scrollToEnd();
}

document.querySelectorAll("[data-live]").forEach((region) => keepLive(/** @type {HTMLElement} */ (region)));

document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLElement && "copy" in target.dataset && target.previousSibling)) return;
  // Selected too, because a page on plain HTTP has no clipboard.
  getSelection()?.selectAllChildren(target.previousSibling);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(target.previousSibling.textContent ?? "");
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 2000);
});

document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target instanceof HTMLTextAreaElement) target.form?.requestSubmit();
});

const clock = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  second: "2-digit",
});
for (const time of document.querySelectorAll("time")) time.textContent = clock.format(new Date(time.dateTime));
