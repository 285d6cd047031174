// The page reads whole without this. It holds no data, and writes only through textContent.
"use strict";
const byId = (id) => document.getElementById(id);

function searchCorrections() {
  const fold = (text) => text.normalize("NFKC").toLowerCase().replaceAll("_", " ");
  const cards = [...document.querySelectorAll(".card")];
  const texts = cards.map((card) => fold(card.textContent));
  const first = 3;
  let room = first;

  function show() {
    const terms = fold(byId("search").value).split(/\s+/).filter(Boolean);
    const chosen = (card, key) => ["", card.dataset[key]].includes(byId(key).value);
    let found = 0;
    cards.forEach((card, index) => {
      const fits = chosen(card, "method") && chosen(card, "error_type")
        && terms.every((term) => texts[index].includes(term));
      card.hidden = !fits || ++found > room;
    });
    byId("found").textContent = found ? `${Math.min(found, room)} of ${found} shown` : "None match";
    byId("more").hidden = found <= room;
    document.body.classList.toggle("source", byId("source").checked);
  }

  byId("controls").addEventListener("input", (event) => {
    if (event.target.id !== "source") room = first;
    show();
  });
  byId("more").addEventListener("click", () => {
    room += 10;
    show();
  });
  byId("controls").hidden = false;
  show();
}

function readTheMap() {
  byId("pointed").hidden = false;
  byId("map").addEventListener("pointerover", (event) => {
    if (event.target.tagName !== "use") return;
    byId("pointed").textContent = event.target.textContent;
    byId("pointed").classList.remove("soft");
  });
}

if (byId("controls")) searchCorrections();
if (byId("pointed")) readTheMap();
