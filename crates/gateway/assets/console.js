// What scripts add to the console: live regions and local times. Every page works without them.

const RETRY_MS = 3000;
const NEAR_END_PX = 120;
const MOVED_PX = 8;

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
  // What is typed, and whether a fold is open, are the person's choice.
  if (shown instanceof HTMLInputElement && shown.type !== "hidden") return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === shown.getAttribute(name)) continue;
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

/**
 * Makes a change to the page. Each button that it moves takes no tap for a moment, as when it first appeared.
 * @param {() => void} change
 */
function guarding(change) {
  const buttons = Array.from(document.querySelectorAll("form[method=post] button:not(.composer *)"));
  const before = buttons.map((button) => button.getBoundingClientRect().top);
  change();
  const moved = buttons.filter((button, place) => Math.abs(button.getBoundingClientRect().top - before[place]) > MOVED_PX);
  for (const button of moved) {
    button.classList.add("moved");
    void getComputedStyle(button).animationName;
    button.classList.remove("moved");
  }
}

/**
 * Says why the page may be out of date, or else nothing.
 * @param {...(string | Node)} words
 */
function showConnection(...words) {
  const line = Object.assign(document.createElement("p"), { className: "caution" });
  line.append(...words);
  document.getElementById("connection")?.replaceChildren(...(words.length ? [line] : []));
}

/** Whether the stream has ended for good, which the person is then told. */
async function isOver() {
  const answer = await fetch(location.href, { method: "HEAD", redirect: "manual" }).catch(() => undefined);
  const signIn = Object.assign(document.createElement("a"), { href: location.href, textContent: "Sign in" });
  if (answer?.type === "opaqueredirect") showConnection("You are signed out, so this page is out of date. ", signIn);
  else if (answer?.status === 404) showConnection("This is no longer kept.");
  else return false;
  return true;
}

const clock = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/** @param {ParentNode} part */
function showLocalTimes(part) {
  for (const time of part.querySelectorAll("time")) time.textContent = clock.format(new Date(time.dateTime));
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
      showLocalTimes(fresh.content);
      guarding(() => {
        morphChildren(region, fresh.content);
        showConnection();
        if (follows && wasAtEnd) scrollToEnd();
      });
    });
    source.addEventListener("error", async () => {
      guarding(() => showConnection("Reconnecting… This page may be out of date."));
      if (source?.readyState === EventSource.CLOSED && !(await isOver())) setTimeout(connect, RETRY_MS);
    });
  }

  document.addEventListener("visibilitychange", connect);
  connect();
  if (follows) scrollToEnd();
}

document.querySelectorAll("[data-live]").forEach((region) => keepLive(/** @type {HTMLElement} */ (region)));

showLocalTimes(document);

// The gateway reads dates in filters by this.
const [prefix, secure] = location.protocol === "https:" ? ["__Host-", "; secure"] : ["", ""];
document.cookie = `${prefix}longarm_zone=${clock.resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax${secure}`;
