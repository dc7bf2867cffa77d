// Every page works without this script. It adds live updates and small conveniences.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// A browser that keeps a page for Back lets its requests go on, so those that count events are ended here.
function endingWithThePage() {
  const request = new AbortController();
  addEventListener("pagehide", () => request.abort(), { signal: request.signal });
  return request;
}

// load returns a page as a document, and goes to the sign-in page if the session has ended.
async function load(url, options) {
  const answer = await fetch(url, options);
  if (answer.redirected && new URL(answer.url).pathname === "/sign-in") {
    // The answer to a form leads back to that form, and any other to this page.
    const here = new URLSearchParams({ done: "ended", next: location.pathname + location.search });
    location.assign(options?.method === "POST" ? answer.url : "/sign-in?" + here);
  }
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  return { ok: answer.ok, page };
}

// swap replaces a part of the page with the same part of a newer copy, and keeps the keyboard focus.
function swap(part, page) {
  const fresh = page.getElementById(part.id);
  if (!fresh || fresh.isEqualNode(part)) return;
  const controls = (root) => all("a, button", root);
  const key = (control) => control.id || control.getAttribute("href") || control.textContent;
  const focused = controls(part).find((control) => control === document.activeElement);
  part.replaceWith(fresh);
  if (focused) controls(fresh).find((control) => key(control) === key(focused))?.focus({ preventScroll: true });
}

// The first part with data-live gives the seconds between updates of them all.
let nextUpdate;
function watch(seconds) {
  const first = document.querySelector("[data-live]");
  if (!first) return;
  clearTimeout(nextUpdate);
  nextUpdate = setTimeout(async () => {
    if (!document.hidden) {
      const { ok, page } = await load(location.href).catch(() => ({}));
      document.getElementById("offline").hidden = Boolean(ok);
      const selection = getSelection();
      for (const part of ok ? all("[data-live]") : []) {
        if (selection.isCollapsed || !part.contains(selection.anchorNode)) swap(part, page);
      }
    }
    watch();
  }, 1000 * (seconds ?? first.dataset.live));
}

function previewChanges(form) {
  let timer, pending;
  const update = async (signal) => {
    const { page } = await load(form.dataset.preview, { method: "POST", body: new URLSearchParams(new FormData(form)), signal }).catch(() => ({}));
    if (signal.aborted) return;
    const preview = document.getElementById("preview");
    preview.replaceChildren(...(page?.getElementById("preview")?.childNodes ?? ["The count could not be updated. Reload the page."]));
    preview.removeAttribute("aria-busy");
  };
  let stale = false;
  const schedule = () => {
    if (!stale) return;
    stale = false;
    pending = endingWithThePage();
    timer = setTimeout(update, 350, pending.signal);
  };
  form.addEventListener("input", ({ target }) => {
    if (target.name === "reason") return;
    document.getElementById("preview").setAttribute("aria-busy", "true");
    clearTimeout(timer);
    pending?.abort();
    stale = true;
    // A count that may scan or go on the trail waits until the typing is done.
    if (target === form || !(form.elements.q.value || "recorded" in form.dataset)) schedule();
  });
  for (const type of ["change", "focusout"]) form.addEventListener(type, schedule);
}

// After Back or a reload a browser restores some fields and not others. The entry in its history keeps them all.
function keepEntries(form) {
  const entries = () => String(new URLSearchParams([...new FormData(form)].filter(([name]) => form.elements[name].type !== "hidden")));
  const keep = () => history.replaceState({ ...history.state, [form.id]: entries() }, "");
  const kept = history.state?.[form.id];
  for (const type of ["input", "submit"]) form.addEventListener(type, keep);
  if (kept === undefined) return keep();
  const values = new URLSearchParams(kept);
  const fields = () => all("[name]:not([type=hidden])", form);
  const named = (name) => fields().filter((field) => field.name === name);
  // A filter has an input for each of its values, and this page may have been made with fewer.
  for (const name of new Set(values.keys())) {
    const label = named(name).at(-1)?.closest("label");
    for (let n = named(name).length; label && n < values.getAll(name).length; n++) label.after(label.cloneNode(true));
  }
  for (const field of fields()) {
    if (field.matches("[type=checkbox], [type=radio]")) field.checked = values.get(field.name) === field.value;
    else field.value = values.getAll(field.name)[named(field.name).indexOf(field)] ?? "";
    if (field.value) field.closest("details")?.setAttribute("open", "");
  }
  form.dispatchEvent(new Event("input"));
}

// A histogram is one tab stop; the arrow keys move within it.
function makeBarsNavigable(plot) {
  const bars = all(".bars a", plot);
  const readout = plot.querySelector("[data-readout]");
  const resting = readout?.textContent;
  bars.forEach((bar, i) => {
    bar.setAttribute("tabindex", i ? -1 : 0);
    for (const type of ["pointerenter", "focus"]) bar.addEventListener(type, () => (readout.textContent = bar.getAttribute("aria-label")));
    for (const type of ["pointerleave", "blur"]) bar.addEventListener(type, () => (readout.textContent = resting));
    bar.addEventListener("keydown", (event) => bars[i + { ArrowLeft: -1, ArrowRight: 1 }[event.key]]?.focus());
  });
}

// A count that takes long comes by a request of its own, which ends when the page is left.
function fetchCount(waiting) {
  const link = waiting.querySelector("a");
  const count = async () => {
    if (waiting.hasAttribute("aria-busy")) return;
    waiting.setAttribute("aria-busy", "true");
    link.textContent = "Counting…";
    const { page } = await load(waiting.dataset.fetch, { signal: endingWithThePage().signal }).catch(() => ({}));
    const counted = page?.getElementById(waiting.id);
    if (!counted) {
      link.textContent = `${page?.querySelector("[role=alert] h1")?.textContent ?? "The events could not be counted."} Try again`;
      waiting.removeAttribute("aria-busy");
      return;
    }
    waiting.replaceWith(counted);
    all(".plot", counted).forEach(makeBarsNavigable);
  };
  link.addEventListener("click", (event) => {
    event.preventDefault();
    count();
  });
  if (!("manual" in waiting.dataset)) count();
}

// The caret goes to where the query was refused. A position counts characters, and the caret UTF-16 units.
function pointAtFault(fault) {
  const box = fault.closest("form").elements.q;
  const at = [...box.value].slice(0, fault.dataset.position - 1).join("").length;
  box.focus();
  box.setSelectionRange(at, at);
}

// A bound is typed as a date or a time; the browser's calendar fills in a date.
function addCalendar(field) {
  const text = field.querySelector("input");
  const calendar = Object.assign(document.createElement("input"), { type: "date", className: "calendar", tabIndex: -1, title: "Choose a day" });
  calendar.addEventListener("input", () => (text.value = calendar.value));
  field.append(calendar);
}

// The URL of a search holds only what was chosen, and a preset stays a preset.
function tidySearch(form) {
  form.addEventListener("formdata", ({ formData }) => {
    const untouched = (name) => form.elements[name].value === form.elements[name].defaultValue;
    if (form.dataset.preset && untouched("from") && untouched("to")) {
      formData.delete("from");
      formData.delete("to");
      formData.set("range", form.dataset.preset);
    }
    for (const name of new Set(formData.keys())) {
      if (formData.getAll(name).every((value) => value === "" || (name === "tz" && value === "UTC"))) formData.delete(name);
    }
  });
}

// The list only offers what matches the text, so the field clears while it has the focus.
// Its zone is then the placeholder.
function offerZones(input) {
  const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
  for (const zone of new Set([own, "UTC", ...Intl.supportedValuesOf("timeZone")])) input.list.append(new Option("", zone));
  input.addEventListener("pointerdown", () => {
    if (document.activeElement !== input) [input.placeholder, input.value] = [input.value, ""];
  });
  input.addEventListener("blur", () => (input.value ||= input.placeholder));
  input.form.addEventListener("formdata", ({ formData }) => formData.set(input.name, input.value || input.placeholder));
}

async function copy(button) {
  const text = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  } catch {
    getSelection().selectAllChildren(text); // browsers give plain HTTP no clipboard
  }
}

document.addEventListener("click", (event) => {
  const { target } = event;
  for (const menu of all("[data-menu][open]")) menu.open = menu.contains(target);
  if (target.matches("[data-copy]")) {
    copy(target);
  } else if (!target.closest("a") && getSelection().isCollapsed) {
    target.closest(".events tr")?.querySelector(".open")?.click();
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") all("[data-menu][open]").forEach((menu) => (menu.open = false));
});

// A download leaves the page in place, so the form has to work again, and the timeline to show it.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (form.hasAttribute("aria-busy")) return event.preventDefault();
  form.setAttribute("aria-busy", "true");
  setTimeout(() => form.removeAttribute("aria-busy"), 3000);
  watch(1);
});

// A page that the browser kept in memory may show settings that have changed since, or a token's secret.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// The answer to a form takes the address of the form's page, so that neither Back nor a reload sends it again.
const { address } = document.documentElement.dataset;
if (address) history.replaceState(null, "", address);

// A sign-in link waits for a click, since mail scanners run scripts too. Only an allowed site can put it in a frame.
if (self !== top) document.getElementById("open-link")?.submit();

all(".zone input").forEach(offerZones);
all("#search").forEach(tidySearch);
all("[data-preview]").forEach(previewChanges);
all(".plot").forEach(makeBarsNavigable);
all("[data-fetch]").forEach(fetchCount);
all("#search #fault").forEach(pointAtFault);
all(".dated").forEach(addCalendar);
all("[data-keep]").forEach(keepEntries);
watch();
