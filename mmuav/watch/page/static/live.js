import { followHealth, sleep } from "./common.js";
import { editRegions } from "./regions.js";

const cards = new Map([...document.querySelectorAll(".camera")].map((card) => [card.dataset.name, card]));

function onScreen(card) {
  const { top, bottom } = card.getBoundingClientRect();
  return !document.hidden && bottom > 0 && top < innerHeight;
}

// One picture at a time, so that a page of many cameras takes little from detection.
async function refreshPictures() {
  for (;;) {
    for (const card of cards.values()) {
      const image = card.querySelector("img");
      if (!onScreen(card) || (card.dataset.state !== "up" && image.src)) continue;
      image.src = `${card.dataset.picture}&at=${Date.now()}`;
      await Promise.all([image.decode().catch(() => {}), sleep(0.1)]);
    }
    await sleep(0.1);
  }
}

followHealth((cameras) => {
  for (const { name, state, cause, analysed_rate, received_rate, lag } of cameras) {
    const card = cards.get(name);
    if (!card) continue;
    card.dataset.state = card.querySelector(".state").textContent = state;
    card.querySelector(".detail").textContent =
      state === "up" ? `${analysed_rate} of ${received_rate} frames/s, ${lag.toFixed(2)} s behind` : cause;
  }
});
cards.forEach(editRegions);
refreshPictures();
