import { followHealth, put } from "./common.js";

for (const card of document.querySelectorAll(".alert")) {
  const buttons = card.querySelectorAll("button");
  let mark = JSON.parse(card.dataset.mark);
  const show = () => buttons.forEach((button) => button.setAttribute("aria-pressed", button.value === mark));
  for (const button of buttons) {
    button.onclick = async () => {
      const saved = await put(card, card.dataset.url, { mark: button.value === mark ? null : button.value });
      if (saved) mark = saved.mark;
      show();
    };
  }
  show();

  const video = card.querySelector("video");
  if (!video) continue;
  video.onerror = () => {
    video.hidden = true;
    card.querySelector(".unplayable").hidden = false;
  };
  const details = card.querySelector("details");
  details.ontoggle = () => (details.open ? video.play().catch(() => {}) : video.pause());
}
followHealth();
