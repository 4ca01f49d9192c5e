// Shows a push, and opens its page. It takes no part in loading pages.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

worker.addEventListener("install", () => void worker.skipWaiting());

worker.addEventListener("push", (event) => {
  const { title, body, tag, navigate } = event.data?.json().notification ?? {};
  event.waitUntil(worker.registration.showNotification(title, { body, tag, data: navigate, icon: "/assets/icon-192.png" }));
});

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(worker.clients.openWindow(event.notification.data));
});
