import { put, request } from "./common.js";

function polygon(kind, points) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", "polygon");
  shape.setAttribute("class", kind);
  shape.setAttribute("points", points.join(" "));
  return shape;
}

// Shows a camera's zones and masks over its picture, and lets the operator add and erase them.
export async function editRegions(card) {
  const svg = card.querySelector("svg");
  let saved = await (await request(card.dataset.regions)).json();
  let draft, corners, erasing;

  function show() {
    svg.replaceChildren();
    for (const [kind, polygons] of Object.entries(draft ?? saved)) {
      for (const [index, points] of polygons.entries()) {
        const shape = svg.appendChild(polygon(points === corners ? `${kind} new` : kind, points));
        shape.onclick = () => erasing && polygons.splice(index, 1);
      }
    }
    card.querySelector(".idle").hidden = Boolean(draft);
    card.querySelector(".busy").hidden = !draft;
  }

  function begin(kind) {
    draft = structuredClone(saved);
    erasing = !kind;
    corners = kind && [];
    if (kind) draft[kind].push(corners);
    card.querySelector(".hint").textContent = kind ? "Tap each corner." : "Tap what should go.";
    show();
  }

  function finish() {
    draft = corners = erasing = undefined;
    show();
  }

  // A tap near an edge lands on it, or no polygon could reach the border.
  const snap = (fraction) => (fraction < 0.02 ? 0 : fraction > 0.98 ? 1 : Number(fraction.toFixed(3)));
  svg.onclick = (event) => {
    const { left, top, width, height } = svg.getBoundingClientRect();
    corners?.push([snap((event.clientX - left) / width), snap((event.clientY - top) / height)]);
    show();
  };
  for (const button of card.querySelectorAll(".idle button")) button.onclick = () => begin(button.dataset.draw);
  card.querySelector(".cancel").onclick = finish;
  card.querySelector(".save").onclick = async () => {
    const answer = await put(card, card.dataset.regions, draft);
    if (!answer) return;
    saved = answer;
    finish();
  };
  show();
}
