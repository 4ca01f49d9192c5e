// Turns Web Push on for this browser.

const form = /** @type {HTMLFormElement} */ (document.getElementById("push"));
const button = /** @type {HTMLButtonElement} */ (form.querySelector("button"));

/** @param {string} text */
const say = (text) => form.querySelector("[role=status]")?.replaceChildren(text);

async function subscribe() {
  // An iPhone asks only if this comes straight from the tap.
  if ((await Notification.requestPermission()) !== "granted") {
    return say("This browser is not allowed to notify you. Allow it in the site's settings, and try again.");
  }
  await navigator.serviceWorker.register("/assets/worker.js", { scope: "/" });
  const { pushManager } = await navigator.serviceWorker.ready;
  const { endpoint, keys } = (await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: form.dataset.key })).toJSON();
  form.address.value = endpoint;
  form.access_token.value = `${keys?.p256dh}.${keys?.auth}`;
  form.submit();
}

if ("PushManager" in window && "serviceWorker" in navigator) {
  button.hidden = false;
  say("Hear of approvals, questions and ended work here, with no other app.");
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    subscribe().catch((error) => say(`This browser could not subscribe: ${error.message} Use one of the other ways.`));
  });
}
