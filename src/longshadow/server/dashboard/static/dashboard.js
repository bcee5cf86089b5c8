// Every page works without this. It adds keys, and keeps the inbox live.
"use strict";

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const POLL_MS = 2000, POLL_ELSEWHERE_MS = 15000, ARMING_MS = 1000;
const inbox = one("#inbox");

function setUpKeys() {
  const help = one("#keys"), useKeys = one("#use-keys"), button = one("#show-keys");
  const item = () => document.activeElement.closest("[data-item]");
  let goingUntil = 0;

  function move(by) {
    const items = all("[data-item]"), at = items.indexOf(item());
    const next = at < 0 ? items.find((each) => each.getBoundingClientRect().bottom > 0) : items[at + by];
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: "nearest" });
  }
  // No single key answers a request: it only goes to the button.
  const aim = (answer) => item() && one(`button[value=${answer}]`, item())?.focus();
  const actions = {
    j: () => move(1),
    k: () => move(-1),
    a: () => aim("approve"),
    r: () => aim("reject"),
    g: () => (goingUntil = Date.now() + 1500),
    "[": () => one("a[rel=prev]")?.click(),
    "]": () => one("a[rel=next]:not([hidden])")?.click(),
    "/": () => one("input[type=search]")?.focus(),
    "?": () => help.showModal(),
  };

  button.hidden = false;
  button.onclick = actions["?"];
  useKeys.checked = localStorage.keys !== "off";
  useKeys.onchange = () => (localStorage.keys = useKeys.checked ? "on" : "off");
  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (help.open || event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"))) return;
    if (target.matches("input, textarea, select")) return key === "Escape" ? (item() ?? one("main")).focus() : undefined;
    if (key === "Enter" && target.matches("[data-item]:not(.request)")) return one("summary, a", target)?.click();
    if (!useKeys.checked) return;
    const place = Date.now() < goingUntil && all("[data-go]").find((link) => link.dataset.go === key);
    goingUntil = 0;
    if (!place && !Object.hasOwn(actions, key)) return;
    event.preventDefault();
    place ? place.click() : actions[key]();
  });
}

// A card never leaves or shrinks, and new ones come last, so nothing moves under the pointer or the focus.
function tell(card, message, tone = "") {
  card.style.minHeight = `${card.getBoundingClientRect().height}px`;
  one(".state", card).className = `state ${tone}`;
  one(".state", card).textContent = message;
}

function enable(card, isOn) {
  if (!isOn && one("form", card).contains(document.activeElement)) card.focus({ preventScroll: true });
  all("button, select", card).forEach((control) => (control.disabled = !isOn));
}

function settle(card, message, tone) {
  tell(card, message, tone);
  enable(card, false);
  card.classList.add("settled");
}

const parsed = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

async function answer(event) {
  event.preventDefault();
  const form = event.target, card = form.closest(".request");
  const body = new URLSearchParams(new FormData(form, event.submitter));
  enable(card, false);
  card.dataset.busy = "yes";
  try {
    const response = await fetch(form.action, { method: "POST", body, headers: { Accept: "application/json" } });
    if (response.redirected) return location.reload();
    card.dataset.refusal = response.status === 409 ? "Your answer was not recorded. " : "";
    if (card.dataset.refusal) return tell(card, `${card.dataset.refusal}The request had changed.`, "bad");
    if (!response.ok) throw new Error(response.statusText);
    const { done, message, tone } = await response.json();
    (done === "half" ? tell : settle)(card, message, tone);
  } catch {
    tell(card, "The server did not confirm that. Try again.", "bad");
    enable(card, true);
  } finally {
    delete card.dataset.busy;
    card.dataset.answered = Date.now();
    card.dataset.stale = "yes";
  }
}

async function fetched(id) {
  const response = await fetch(`/approval?bare=true&whole=${"whole" in inbox.dataset}&id=${encodeURIComponent(id)}`);
  if (response.status === 404) return null;
  if (!response.ok || response.redirected) throw new Error(response.statusText);
  return one(".request", await parsed(response));
}

async function add(id) {
  const card = await fetched(id);
  if (!card || card.matches(".past")) return;
  one(".empty", inbox)?.remove();
  inbox.append(card);
  arm(card);
}

// Its buttons may have appeared under a pointer that is about to click.
function arm(card) {
  enable(card, false);
  setTimeout(() => card.matches(".settled") || enable(card, true), ARMING_MS);
}

// The same call with other answers keeps its card. One with other objections must be read anew.
async function refresh(card) {
  const fresh = await fetched(card.dataset.id), call = ({ dataset }) => dataset.version.split("_")[0];
  if (card.dataset.busy || card.matches(".settled")) return;
  const refusal = card.dataset.refusal ?? "", state = fresh && one(".state", fresh);
  if (!fresh || fresh.matches(".past")) return settle(card, `${refusal}No longer waiting. ${state?.textContent ?? ""}`);
  if (call(fresh) !== call(card)) {
    settle(card, `${refusal}This request has changed. Read the new one, at the end.`, "wary");
    return add(card.dataset.id);
  }
  enable(card, false);
  state.prepend(refusal);
  one("form", card).replaceWith(one("form", fresh));
  card.dataset.version = fresh.dataset.version;
  delete card.dataset.stale;
  delete card.dataset.refusal;
  arm(card);
}

async function updateInbox(waiting, asked) {
  const open = () => all(".request:not(.settled, .past)", inbox);
  for (const card of open().filter(({ dataset }) => !dataset.busy && !(dataset.answered >= asked))) {
    const now = waiting.find(({ id }) => id === card.dataset.id);
    if (now?.version !== card.dataset.version || card.dataset.stale) await refresh(card);
    else one(".expiry", card).textContent = `expires in ${span(now.seconds)}`;
  }
  const shown = new Set(open().map((card) => card.dataset.id));
  // An answer lets the later requests move up, so this page takes in those that the next one no longer has.
  const room = Number(inbox.dataset.room), start = Number(inbox.dataset.start ?? 0), pager = one(".pager");
  const fresh = waiting.slice(start, start + room).filter(({ id }) => !shown.has(id));
  for (const { id } of fresh.slice(0, Math.max(0, room - shown.size))) await add(id);
  if (pager) {
    one("a[rel=next]", pager).hidden = waiting.length <= start + room;
    pager.hidden = !start && waiting.length <= room;
  }
  const more = waiting.length - open().length;
  report(more > 0 ? `${more} more waiting than are shown.` : "Live. New requests appear at the end.");
}

function span(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]].find(([size]) => seconds >= size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

function report(message) {
  const line = one("#live");
  if (line && line.textContent !== message) line.textContent = message;
}

async function poll() {
  try {
    const asked = Date.now(), response = await fetch("/approvals/live");
    if (response.redirected) return report("Your login has ended. Reload the page.");
    const waiting = await response.json(), count = one("#waiting");
    count.textContent = waiting.length.toLocaleString("en");
    count.hidden = !waiting.length;
    if (inbox) {
      document.title = document.title.replace(/^(\(\d+\) )?/, waiting.length ? `(${waiting.length}) ` : "");
      await updateInbox(waiting, asked);
    }
  } catch {
    report("Out of date: the server cannot be reached.");
  }
  setTimeout(poll, inbox ? POLL_MS : POLL_ELSEWHERE_MS);
}

if (one("#show-keys")) {
  inbox?.addEventListener("submit", answer);
  inbox?.addEventListener("change", ({ target }) => (target.closest(".request").style.minHeight = ""));
  setTimeout(poll, inbox ? 0 : POLL_ELSEWHERE_MS);
  setUpKeys();
}
