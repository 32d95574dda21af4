export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

// fetch() refuses an address with a login in it, which a relative one inherits from a bookmark.
export const request = (path, options) => fetch(location.origin + path, options);

// Gives the answer, or shows in the card why there is none.
export async function put(card, path, value) {
  const error = card.querySelector(".error");
  error.textContent = "";
  try {
    const headers = { "Content-Type": "application/json" };
    const answer = await request(path, { method: "PUT", headers, body: JSON.stringify(value) });
    if (answer.ok) return await answer.json();
    error.textContent = await answer.text();
  } catch {
    error.textContent = "Not saved: mmuav does not answer.";
  }
}

const title = document.title;

// In the title too, for a page left open in another tab.
function showNewAlerts(total) {
  const news = document.getElementById("news");
  const count = total - news.dataset.known;
  if (!(count > 0)) return;
  news.hidden = false;
  news.textContent = `${count} new`;
  document.title = `(${count}) ${title}`;
}

export async function followHealth(show = () => {}) {
  for (;;) {
    const health = await request("/health", { signal: AbortSignal.timeout(10000) })
      .then((answer) => answer.json())
      .catch(() => ({ problems: ["mmuav does not answer. What is shown may be old."], cameras: [] }));
    const items = health.problems.map((text) => Object.assign(document.createElement("li"), { textContent: text }));
    document.getElementById("problems").replaceChildren(...items);
    showNewAlerts(health.alerts);
    show(health.cameras);
    await sleep(1);
  }
}
