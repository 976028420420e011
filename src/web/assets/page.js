// What every page does: it keeps itself up to date, sends its forms, and keeps what was typed.
//
// The server draws all of the HTML. This script never builds markup from text, so nothing that it shows can run.
"use strict";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));

// Drafts. They outlive a lost connection, a reload and a visit to another page.

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */

/**
 * The name under which the browser keeps something for this run.
 * @param {...string} parts
 */
function storageKey(...parts) {
  return JSON.stringify([new URLSearchParams(location.search).get("run"), ...parts]);
}

/**
 * @param {HTMLFormElement} form
 * @returns {Field[]}
 */
function fieldsOf(form) {
  return [.../** @type {NodeListOf<Field>} */ (form.querySelectorAll("[name]"))];
}

/**
 * Ticks and choices are not kept, so that a grant or an option is always chosen afresh.
 * @param {Field} field
 */
function holdsText(field) {
  return field.type !== "checkbox" && field.type !== "radio";
}

function restoreDrafts() {
  for (const form of document.forms) {
    for (const field of fieldsOf(form).filter((it) => holdsText(it) && !it.value)) {
      field.value = localStorage.getItem(storageKey(form.id, field.name)) ?? "";
    }
  }
}

/** @param {HTMLFormElement} form */
function forgetDrafts(form) {
  fieldsOf(form).forEach((field) => localStorage.removeItem(storageKey(form.id, field.name)));
  form.reset();
}

document.addEventListener("input", (event) => {
  const field = /** @type {Field} */ (event.target);
  if (!field.form || !field.name) return;
  if (holdsText(field)) localStorage.setItem(storageKey(field.form.id, field.name), field.value);
  // A plan is of the values that it was made with, so it goes when one of them changes.
  const plan = document.getElementById(field.form.dataset.into ?? "");
  if (plan?.querySelector("form")) plan.replaceChildren(element("p", "You have changed the form. Show the plan again.", "empty"));
});

// Messages

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [text]
 * @param {string} [className]
 */
function element(tag, text = "", className = "") {
  const made = document.createElement(tag);
  made.textContent = text;
  made.className = className;
  return made;
}

/**
 * @param {string} label
 * @param {() => void} action
 */
function button(label, action) {
  const made = element("button", label);
  made.type = "button";
  made.addEventListener("click", action);
  return made;
}

/**
 * Shows a message in a corner of the window. Good news goes away by itself.
 * @param {string} text
 * @param {"ok" | "warning" | "failed"} tone
 */
function announce(text, tone) {
  const message = element("div", "", tone);
  const close = button("×", () => message.remove());
  close.ariaLabel = "Dismiss";
  message.append(element("span", text), close);
  document.getElementById("messages")?.append(message);
  if (tone === "ok") setTimeout(() => message.remove(), 8000);
}

/**
 * Shows something under a form, or nothing.
 * @param {Element} form
 * @param {"running" | "warning" | "failed"} tone
 * @param {...(string | Node)} content
 */
function showResult(form, tone, ...content) {
  const result = form.querySelector(".result");
  result?.setAttribute("class", `result ${tone}`);
  result?.replaceChildren(...content);
}

// Updates

/**
 * Makes a part of the page like its fresh counterpart, and touches only what differs. Focus, typed text, scroll
 * positions and unfolded parts therefore stay as they are.
 * @param {Node} shown
 * @param {Node} fresh
 */
function update(shown, fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.hasAttribute("data-keep") || shown.isEqualNode(fresh)) return;
  if (shown instanceof HTMLFormElement && fresh instanceof HTMLFormElement) holdVersion(shown, fresh);
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const follows = shown.hasAttribute("data-follow") && shown.scrollHeight - shown.scrollTop < shown.clientHeight + 40;
  updateChildren(shown, fresh);
  if (follows) shown.scrollTop = shown.scrollHeight;
}

/**
 * Children with an id are matched by it, and the others by their order.
 * @param {Element} shown
 * @param {Element} fresh
 */
function updateChildren(shown, fresh) {
  const keyOf = (/** @type {Node} */ node) => (node instanceof Element && node.id ? `#${node.id}` : node.nodeName);
  /** @type {Map<string, ChildNode[]>} */
  const unmatched = new Map();
  for (const child of [...shown.childNodes].reverse()) {
    const others = unmatched.get(keyOf(child)) ?? [];
    others.push(child);
    unmatched.set(keyOf(child), others);
  }
  const pairs = [...fresh.childNodes].map((child) => ({ child, match: unmatched.get(keyOf(child))?.pop() }));
  [...unmatched.values()].flat().forEach((child) => child.remove());
  // Moving an element takes the focus from it, so text is moved around elements and not the other way.
  let next = shown.firstChild;
  for (const { child, match } of pairs) {
    while (match instanceof Element && next && !(next instanceof Element)) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (match && match === next) next = next.nextSibling;
    else shown.insertBefore(match ?? child, next);
    if (match) update(match, child);
  }
}

/**
 * A form that vouches for content keeps its version when that content changes. The server then refuses it until the
 * person says that they have looked again, so nobody approves what slid in while they were typing.
 * @param {HTMLFormElement} shown
 * @param {HTMLFormElement} fresh
 */
function holdVersion(shown, fresh) {
  const version = fresh.dataset.seen;
  if (!("vouches" in fresh.dataset) || version === shown.dataset.seen) return;
  // Whoever has just sent the form expects what it was about to change.
  if (sentForms.has(shown)) return;
  fresh.dataset.seen = shown.dataset.seen;
  if (announcedStamps.get(shown) === version) return;
  announcedStamps.set(shown, version);
  const adopt = () => {
    shown.dataset.seen = version;
    showResult(shown, "warning");
  };
  showResult(shown, "warning", "This has changed since you opened the page.", button("I have looked again", adopt));
}

/** @type {WeakMap<HTMLFormElement, string | undefined>} */
const announcedStamps = new WeakMap();
/**
 * The forms that were sent, and have not been typed in since.
 * @type {WeakSet<HTMLFormElement>}
 */
const sentForms = new WeakSet();
document.addEventListener("input", () => [...document.forms].forEach((form) => sentForms.delete(form)));

let pageTag = "";
let latestRefresh = 0;

/** Fetches the page again, and says so if that fails. */
async function refresh() {
  const number = ++latestRefresh;
  const diff = /** @type {HTMLElement | null} */ (document.querySelector("[data-version]"));
  const headers = { "If-None-Match": pageTag, "Runner-Shown-Diff": diff?.dataset.version ?? "" };
  let trouble = "";
  try {
    const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(60_000) });
    const text = await response.text();
    if (number !== latestRefresh) return;
    if (response.ok) {
      pageTag = response.headers.get("ETag") ?? "";
      showPage(new DOMParser().parseFromString(text, "text/html"));
    } else if (response.status !== 304) {
      trouble = `This page is no longer up to date. ${text}`;
    }
  } catch {
    trouble = "The connection to runner ui is lost, and this page keeps trying. Runs go on, and what you typed is kept.";
  }
  const banner = document.getElementById("connection");
  if (banner && banner.textContent !== trouble) banner.textContent = trouble;
}

/** @param {Document} fresh */
function showPage(fresh) {
  const typed = [...main.querySelectorAll("textarea[name]")].map((field) => /** @type {HTMLTextAreaElement} */ (field));
  document.title = fresh.title;
  update(main, fresh.querySelector("main") ?? main);
  for (const field of typed.filter((it) => it.value && !it.isConnected && !document.getElementById(it.form?.id ?? ""))) {
    announce(`The run has moved on, so this can no longer be sent:\n${field.value}`, "warning");
  }
  restoreDrafts();
  document.dispatchEvent(new Event("page-updated"));
}

/** A page that is hidden or slow to draw asks less often. */
async function keepUpToDate() {
  let took = 0;
  while (Number(main.dataset.refresh) > 0) {
    const pause = Math.max(Number(main.dataset.refresh), took * 3, document.hidden ? 15_000 : 0);
    await new Promise((resolve) => setTimeout(resolve, Math.min(pause, 30_000)));
    const started = performance.now();
    await refresh();
    took = performance.now() - started;
  }
}

document.addEventListener("visibilitychange", () => {
  if (!document.hidden && Number(main.dataset.refresh) > 0) refresh();
});

// Forms

/**
 * A form's values as the server takes them. A field named `inputs.task` goes into the object `inputs`.
 * @param {HTMLFormElement} form
 */
function valuesOf(form) {
  /** @type {Record<string, any>} */
  const values = {};
  for (const field of fieldsOf(form)) {
    const isTicked = field instanceof HTMLInputElement && field.checked;
    if (field.type === "radio" && !isTicked) continue;
    const value = field.type === "checkbox" ? isTicked : field.value;
    const [group, ...name] = field.name.split(".");
    values[group] = name.length ? { ...values[group], [name.join(".")]: value } : value;
  }
  return values;
}

/**
 * @param {HTMLFormElement} form
 * @param {string} action
 */
async function send(form, action) {
  const values = { ...valuesOf(form), action, seen: form.dataset.seen };
  form.dispatchEvent(new CustomEvent("form-sending", { bubbles: true, detail: values }));
  showResult(form, "running", "Working…");
  let response, text;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await fetch(form.dataset.post ?? "", { method: "POST", headers, body: JSON.stringify(values) });
    text = await response.text();
  } catch {
    showResult(form, "failed", "runner ui did not answer. What you typed is kept. See whether it took effect before you try again.");
    return;
  }
  const target = document.getElementById(form.dataset.into ?? "");
  if (!response.ok) {
    showResult(form, "failed", text.trim());
    if (Number(main.dataset.refresh) === 0) return;
    announcedStamps.delete(form);
    pageTag = "";
    await refresh();
    // The update may have removed the form, or put its own notice in place of the refusal.
    if (!form.isConnected || form.querySelector(".result button")) announce(text.trim(), "failed");
  } else if (target) {
    showResult(form, "running");
    target.replaceChildren(...new DOMParser().parseFromString(text, "text/html").body.childNodes);
    target.focus();
  } else {
    /** @type {{message: string, location: string | null}} */
    const outcome = JSON.parse(text);
    showResult(form, "running");
    forgetDrafts(form);
    [...document.forms].filter((it) => it.dataset.seen === form.dataset.seen).forEach((it) => sentForms.add(it));
    form.dispatchEvent(new Event("form-sent", { bubbles: true }));
    if (outcome.location) return location.assign(outcome.location);
    announce(outcome.message, outcome.message.includes("\n") ? "warning" : "ok");
    await refresh();
    if (!form.isConnected) main.focus({ preventScroll: true });
  }
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const pressed = /** @type {HTMLButtonElement} */ (event.submitter);
  if (form.ariaBusy || (pressed.dataset.confirm && !confirm(pressed.dataset.confirm))) return;
  form.ariaBusy = "true";
  try {
    await send(form, pressed.value);
  } finally {
    form.ariaBusy = null;
  }
});

// Keys

/**
 * Whether a key is meant as a shortcut, and not for a field or the browser.
 * @param {KeyboardEvent} event
 */
function isShortcut(event) {
  const target = /** @type {Element} */ (event.target);
  return !(event.ctrlKey || event.metaKey || event.altKey || target.matches("textarea, select, input:not([type])"));
}

/**
 * Moves the focus to the next or the previous of some elements.
 * @param {string} selector
 * @param {1 | -1} direction
 */
function focusNext(selector, direction) {
  const all = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector))];
  const shown = all.filter((it) => it.checkVisibility());
  const here = document.activeElement ?? main;
  const position = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const beyond = shown.filter((it) => here.compareDocumentPosition(it) & position && !it.contains(here));
  const next = beyond.at(direction > 0 ? 0 : -1);
  next?.focus();
  return next;
}

document.addEventListener("keydown", (event) => {
  const target = event.target;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && target instanceof HTMLTextAreaElement) {
    // Where a form has several buttons, such as approve and reject, a key must not choose between them.
    const buttons = target.form?.querySelectorAll("button[value]");
    if (buttons?.length === 1) /** @type {HTMLElement} */ (buttons[0]).click();
  } else if (isShortcut(event)) {
    const link = document.querySelector(`a[data-key="${CSS.escape(event.key)}"]`);
    if (link instanceof HTMLElement) link.click();
    else if (event.key === "j" || event.key === "k") focusNext("[data-step-through]", event.key === "j" ? 1 : -1);
  }
});

restoreDrafts();
document.querySelectorAll("[data-follow]").forEach((log) => (log.scrollTop = log.scrollHeight));
keepUpToDate();
