
// Keeps the chosen files, and runs the check.

const boxes = [...document.querySelectorAll("[data-box]")];
const version = ask("version", []);
let inputs = [], work = null, adding = Promise.resolve(), additions = 0, savedURL = "";

const inBox = name => inputs.filter(input => input.box === name);

function say(target, ...messages) {
  $(target).replaceChildren(...messages.map(text => element("p", {className: "banner warn"}, text)));
}

// tell says what became of the files that were added last.
function tell(...messages) {
  say("#messages", ...messages);
  $("#messages").firstChild?.scrollIntoView({block: "nearest"});
}

// changed must follow every change of an input. It drops whatever was made from the inputs before.
function changed() {
  work?.abort();
  clearResult();
  URL.revokeObjectURL(savedURL);
  say("#trouble");
  for (const box of boxes) box.querySelector("ul").replaceChildren(...inBox(box.dataset.box).map(listItem));
  $("#several").hidden = inBox("package").length < 2;
  $("#needs-identity").hidden = inBox("identity").length > 0 || !inputs.some(input => input.encrypted);
  if (!$("#needs-identity").hidden || inputs.some(input => $("#more").contains(boxOf(input.box)))) $("#more").open = true;
  $("#check").disabled = additions > 0;
}

function listItem(input) {
  const remove = () => {
    inputs = inputs.filter(other => other !== input);
    tell();
    changed();
    boxOf(input.box).querySelector("button.choose").focus();
  };
  return element("li", {}, element("div", {}, element("bdi", {}, input.name), element("small", {}, input.note)),
    element("button", {className: "small", ariaLabel: "Remove " + input.name, onclick: remove}, "Remove"));
}

// add puts files into the box that the user chose, if any, or else where their contents say.
function add(files, box = "") {
  if (files.length === 0) return;
  additions++;
  changed();
  adding = adding.then(async () => {
    const fresh = [];
    for (const file of files) fresh.push({file, box, path: freePath(file, [...inputs, ...fresh])});
    const found = await ask("identify", fresh);
    fresh.forEach((input, i) => Object.assign(input, found[i]));
    tell(...fresh.map(input => place(input, box, fresh)).filter(Boolean));
  }).catch(error => tell("The files could not be added: " + error.message)).finally(() => {
    additions--;
    changed();
  });
}

const sameFile = (a, b) => a.name === b.name && a.size === b.size && a.lastModified === b.lastModified;

// Files from different folders may share a name.
function freePath(file, others) {
  let path = file.name;
  for (let n = 2; others.some(other => other.path === path && !sameFile(other.file, file)); n++) path = `(${n}) ${file.name}`;
  return path;
}

// place returns what the user should be told, if anything. A file is never in two boxes. Only the user
// decides between two files for one place, or else a file from the sender could oust the key file.
function place(input, chosenBox, fresh) {
  if (!input.box) return input.problem;
  const title = `“${titleOf(input.box)}”`, news = input.problem ? [input.problem, `It is now in ${title}.`] : [];
  const single = !boxOf(input.box).querySelector("input").multiple;
  const rival = [...inputs, ...fresh].find(other => other.box === input.box && other.path !== input.path);
  if (single && rival && input.box !== chosenBox) {
    return `${input.name} was not added: ${title} takes one file, and there is also ${rival.name}. Choose the one that you trust in that box.`;
  }
  inputs = inputs.filter(other => {
    if (other.path === input.path) {
      if (other.box !== input.box) news.push(`${input.name} has moved from “${titleOf(other.box)}” to ${title}.`);
      return false;
    }
    if (single && other.box === input.box) {
      news.push(`${title} takes one file, so ${input.name} has replaced ${other.name}.`);
      return false;
    }
    return true;
  });
  inputs.push(input);
  return news.join(" ");
}

// busy runs a job that can be cancelled, and gives it a function that starts each of its steps.
async function busy(failure, job) {
  work?.abort();
  const mine = work = new AbortController(), {signal} = mine, bar = $("#working progress");
  const step = text => {
    signal.throwIfAborted();
    $("#step").textContent = text;
    bar.removeAttribute("value");
    return {signal, onProgress: share => bar.value = share};
  };
  say("#trouble");
  $("#working").hidden = false;
  $("#cancel").focus();
  try {
    await job(step, signal);
  } catch (error) {
    if (!signal.aborted) say("#trouble", `${failure}: ${error.message}`);
  }
  if (work === mine) {
    if (document.activeElement === $("#cancel")) $("#check").focus();
    $("#working").hidden = true;
    work = null;
  }
}

function check() {
  changed();
  if (inBox("package").length === 0) return say("#trouble", "Nothing was checked. Add the package first.");
  busy("Nothing was checked", async (step, signal) => {
    const ordered = boxes.flatMap(box => inBox(box.dataset.box));
    const require = [...document.querySelectorAll("[name=require]:checked")].map(e => e.value);
    const allowErased = $("#allow-erased").checked;
    const about = {inputs: ordered, require, allowErased, sums: await ask("hash", ordered, step("Step 1 of 2: reading the files")), version: await version};
    const result = await ask("check", ordered, {...step("Step 2 of 2: checking every event"), require, allowErased});
    signal.throwIfAborted();
    const encrypted = result.status === 0 ? inBox("package").filter(input => input.encrypted) : [];
    showResult(result, about, [
      element("button", {id: "print", onclick: () => print()}, "Print the report"),
      ...encrypted.map(input => element("button", {className: "save", onclick: () => save(input)},
        encrypted.length > 1 ? `Save ${zipName(input)}` : "Save the opened ZIP")),
    ]);
  });
}

const zipName = input => input.name.replace(/(\.zip)?(\.age)?$/i, "-opened.zip");

function save(input) {
  busy("Nothing was saved", async (step, signal) => {
    const zip = await runTask("decrypt", [input, ...inBox("identity")], step("Opening the package"));
    signal.throwIfAborted();
    URL.revokeObjectURL(savedURL);
    savedURL = URL.createObjectURL(zip.slice(0, zip.size, "application/zip"));
    element("a", {href: savedURL, download: zipName(input)}).click();
  });
}

for (const picker of document.querySelectorAll("input[type=file]")) {
  picker.nextElementSibling.onclick = () => picker.click();
  picker.onchange = () => {
    add([...picker.files], picker.closest("[data-box]")?.dataset.box);
    picker.value = "";
  };
}

// A drop anywhere is taken, since the browser would otherwise leave the page to show the file.
function highlight(target) {
  for (const e of [$("#drop"), ...boxes]) e.classList.toggle("over", e === target);
}
const boxAt = event => event.target.closest?.("[data-box]");
document.ondragover = event => {
  event.preventDefault();
  highlight(boxAt(event) ?? $("#drop"));
};
document.ondragleave = () => highlight(null);
document.ondrop = event => {
  event.preventDefault();
  highlight(null);
  if (event.dataTransfer.files.length > 0) return add([...event.dataTransfer.files], boxAt(event)?.dataset.box);
  changed(); // or the last verdict would pass for one on what was dropped
  tell("What you dropped is not a file. If it is in an email or on a web site, save it first.");
};

$("#require").onchange = changed;
$("#check").onclick = check;
$("#cancel").onclick = () => {
  work.abort();
  say("#trouble", "Cancelled.");
};

version.then(text => {
  $("#version").textContent = text;
  $("#starting").hidden = true;
  $("#files").hidden = $("#run").hidden = false;
}, error => $("#starting").append(` The browser says: ${error.message}`));
