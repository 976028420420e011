// The review page: folded files, moving through a diff with the keyboard, and comments on lines. It builds on page.js.
"use strict";

/**
 * A comment on one line. `version` names the diff on which it was written.
 * @typedef {{file: string, line: number, removed: boolean, code: string, text: string, version: string}} LineComment
 */

const review = /** @type {HTMLElement} */ (document.getElementById("review"));
const commentsKey = storageKey("comments", review.dataset.ticket ?? "");
/** @type {LineComment[]} */
let comments = JSON.parse(localStorage.getItem(commentsKey) ?? "[]");
/** @type {Map<LineComment, HTMLElement>} */
const editors = new Map();

function shownDiff() {
  return /** @type {HTMLElement} */ (document.querySelector(".diff"));
}

function writtenComments() {
  return comments.filter((comment) => comment.text.trim());
}

/** Keeps the comments, and lists them in the form that sends them. */
function saveComments() {
  if (writtenComments().length) localStorage.setItem(commentsKey, JSON.stringify(writtenComments()));
  else localStorage.removeItem(commentsKey);
  const entries = writtenComments().map((comment) => {
    const age = comment.version === shownDiff().dataset.version ? "" : " (earlier version)";
    const entry = element("li");
    const remove = button("Remove", () => removeComment(comment));
    entry.append(element("code", `${comment.file}:${comment.line}${age}`), element("span", comment.text), remove);
    return entry;
  });
  document.getElementById("comments")?.replaceChildren(...entries);
}

/** @param {LineComment} comment */
function removeComment(comment) {
  comments = comments.filter((other) => other !== comment);
  editors.get(comment)?.remove();
  editors.delete(comment);
  saveComments();
}

/**
 * A comment with no text yet, on the line of a row.
 * @param {Element} row
 * @returns {LineComment}
 */
function commentAt(row) {
  const removed = row.classList.contains("removed");
  return {
    file: row.closest("details")?.dataset.path ?? "",
    line: Number(row.children[removed ? 0 : 1].textContent),
    removed,
    code: row.children[2].textContent ?? "",
    text: "",
    version: shownDiff().dataset.version ?? "",
  };
}

/**
 * Puts a comment's editor under its row.
 * @param {HTMLElement} row
 * @param {LineComment} comment
 */
function addEditor(row, comment) {
  const editor = element("div", "", "comment");
  const field = element("textarea");
  field.rows = 1;
  field.value = comment.text;
  field.ariaLabel = `Comment on line ${comment.line} of ${comment.file}`;
  field.placeholder = "What should change here?";
  field.addEventListener("input", () => {
    comment.text = field.value;
    document.querySelectorAll("form").forEach((form) => sentForms.delete(form));
    saveComments();
  });
  const leave = () => {
    if (!comment.text.trim()) removeComment(comment);
    focusRow(row);
  };
  field.addEventListener("keydown", (event) => {
    if (event.key === "Escape" || (event.key === "Enter" && (event.ctrlKey || event.metaKey))) leave();
  });
  const remove = () => {
    removeComment(comment);
    focusRow(row);
  };
  editor.append(field, button("Done", leave), button("Remove", remove));
  editors.set(comment, editor);
  row.after(editor);
}

/** @param {HTMLElement} row */
function commentOn(row) {
  if (!document.querySelector("[data-revise]") || row.classList.contains("hunk")) return;
  if (!row.nextElementSibling?.classList.contains("comment")) {
    const comment = commentAt(row);
    comments.push(comment);
    addEditor(row, comment);
  }
  row.nextElementSibling?.querySelector("textarea")?.focus();
}

/** Puts the comments on this version back under their lines, as far as those are unfolded. */
function placeComments() {
  const diff = shownDiff();
  diff.classList.toggle("commentable", document.querySelector("[data-revise]") !== null);
  for (const comment of comments.filter((it) => it.version === diff.dataset.version && !editors.get(it)?.isConnected)) {
    const rows = diff.querySelectorAll(`[data-path="${CSS.escape(comment.file)}"] .row:not(.hunk)`);
    const isAt = (/** @type {LineComment} */ here) => here.line === comment.line && here.removed === comment.removed;
    const row = [...rows].find((it) => isAt(commentAt(it)));
    if (row instanceof HTMLElement) addEditor(row, comment);
  }
  const list = document.getElementById("comments");
  if (list && list.dataset.of !== diff.dataset.version) {
    list.dataset.of = diff.dataset.version;
    saveComments();
  }
}

/**
 * Replaces the button of a folded file with the lines that it stands for.
 * @param {HTMLButtonElement} pressed
 */
async function unfold(pressed) {
  const label = pressed.textContent;
  const lines = /** @type {HTMLElement} */ (pressed.closest(".lines"));
  pressed.disabled = true;
  pressed.textContent = "Loading…";
  try {
    const response = await fetch(pressed.dataset.lines ?? "");
    const text = await response.text();
    if (!response.ok) throw new Error(text.trim());
    pressed.parentElement?.replaceWith(...new DOMParser().parseFromString(text, "text/html").body.children);
    lines.focus({ preventScroll: true });
    placeComments();
  } catch (error) {
    announce(`The lines could not be loaded. ${error instanceof Error ? error.message : ""}`, "failed");
    pressed.disabled = false;
    pressed.textContent = label;
  }
}

/**
 * A file is one stop for the Tab key. Its rows can have the focus only once the arrow keys reach them.
 * @param {Element | undefined} row
 */
function focusRow(row) {
  if (!(row instanceof HTMLElement)) return;
  row.tabIndex = -1;
  row.focus();
}

review.addEventListener("click", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.matches(".row i") && target.parentElement) commentOn(target.parentElement);
  else if (target instanceof HTMLButtonElement && target.dataset.lines) unfold(target);
});

document.addEventListener("keydown", (event) => {
  if (!isShortcut(event)) return;
  const target = /** @type {HTMLElement} */ (event.target);
  const file = target.closest(".changed-file");
  if (event.key === "n" || event.key === "p") {
    // From a line, the previous file is the one before that line's own.
    file?.querySelector("summary")?.focus({ preventScroll: true });
    focusNext(".changed-file > summary", event.key === "n" ? 1 : -1)?.parentElement?.scrollIntoView();
  } else if (event.key === "r") {
    /** @type {HTMLElement | null} */ (document.querySelector("[data-revise] textarea"))?.focus();
  } else if (file && (event.key === "ArrowDown" || event.key === "ArrowUp")) {
    const rows = [...file.querySelectorAll(".row:not(.hunk)")];
    focusRow(rows[rows.indexOf(target) + (event.key === "ArrowDown" ? 1 : -1)]);
  } else if (target.matches(".row") && (event.key === "c" || event.key === "Enter")) {
    commentOn(target);
  } else {
    return;
  }
  event.preventDefault();
});

review.addEventListener("form-sending", (event) => {
  if (event instanceof CustomEvent && event.detail.action === "revise") event.detail.comments = writtenComments();
});
review.addEventListener("form-sent", (event) => {
  if (event.target instanceof HTMLElement && "revise" in event.target.dataset) comments.forEach(removeComment);
});
document.addEventListener("page-updated", placeComments);

// An address without a ticket leads to the most pressing one. The page must stay on that when another becomes so.
history.replaceState(null, "", review.dataset.address);
const side = document.getElementById("side");
const current = side?.querySelector("[aria-current]");
if (side && current instanceof HTMLElement) {
  side.scrollTo(current.offsetLeft - side.clientWidth / 3, current.offsetTop - side.clientHeight / 3);
}
placeComments();
