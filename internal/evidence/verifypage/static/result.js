
// Shows a result. The verdict and every sentence about the package come from the Go program.

const TONES = ["good", "bad", "warn", "warn"]; // by exit status

const boxOf = name => $(`[data-box="${name}"]`);
const titleOf = name => boxOf(name).querySelector("h3").textContent;
const copyOf = id => $(id).content.firstElementChild.cloneNode(true);

function factList(facts) {
  return element("dl", {className: "facts"}, ...facts.flatMap(([label, ...value]) => [element("dt", {}, label), element("dd", {}, ...value)]));
}

// A wide table scrolls, and so must be able to take the keyboard's focus.
function table(label, [names, ...rows]) {
  const row = (tag, cells) => element("tr", {}, ...cells.map(text => element(tag, {}, element("bdi", {}, text))));
  return element("div", {className: "wide", role: "region", ariaLabel: label, tabIndex: 0},
    element("table", {}, element("thead", {}, row("th", names)), element("tbody", {}, ...rows.map(cells => row("td", cells)))));
}

function paragraphsOf(section) {
  return (section.paragraphs ?? []).map(text => element("p", {}, text));
}

function sectionCard(section) {
  const card = element("section", {className: "card"}, ...paragraphsOf(section));
  if (section.title) card.prepend(element("h2", {}, section.title));
  else if (section.facts) card.prepend(copyOf("#compare"));
  if (section.facts) card.append(factList(section.facts));
  if (section.table) card.append(table("The packages", section.table));
  if (section.items) card.append(element("ul", {}, ...section.items.map(text => element("li", {}, text))));
  return card;
}

function verdictOf(result) {
  const sections = [...result.sections ?? []], [, word, rest] = result.verdict.match(/^([^.:]*.?)(.*)$/s);
  const tone = sections.some(section => section.title === "Erased") ? "warn" : TONES[result.status];
  const banner = element("div", {id: "verdict", className: "banner " + tone, tabIndex: -1},
    element("h2", {}, element("strong", {}, word), rest));
  while (sections[0]?.paragraphs && !sections[0].title) banner.append(...paragraphsOf(sections.shift()));
  banner.dataset.status = result.status;
  return element("div", {id: "output", className: "stack"}, banner, ...sections.map(sectionCard));
}

// The page places files by their contents, so the user may not have noticed which ones it trusts.
function trustNote(inputs) {
  const nameIn = box => inputs.filter(input => input.box === box).map(input => element("bdi", {}, input.name));
  const roots = nameIn("roots");
  return element("p", {id: "trusted", className: "banner notice"},
    "This verdict trusts the key file ", ...nameIn("key"), ". Rely on it only if you got that file by another way than the package.",
    ...roots.length ? [" It also trusts the timestamp roots in ", ...roots, ", which must come from the authority itself."] : []);
}

function rowsCard(rows) {
  const card = copyOf("#first-rows");
  card.append(table("The first events", rows));
  return card;
}

function reportCard(result, {inputs, sums, require, allowErased, version}) {
  const card = copyOf("#about-check");
  const files = inputs.map(input => [
    titleOf(input.box), element("bdi", {}, input.name), element("small", {}, input.note),
    Object.hasOwn(sums, input.path) ? element("small", {}, "SHA-256 ", element("code", {}, sums[input.path])) : "",
  ]);
  card.append(factList([
    ...files,
    ...require.length ? [["Required", require.join(", ") + (allowErased ? "; erased events are allowed" : "")]] : [],
    ["Checked at", result.time, element("small", {}, "By this computer's clock, in UTC")],
    ["Verifier", version],
  ]));
  return card;
}

function showResult(result, about, buttons) {
  const output = verdictOf(result);
  const hasNotes = result.sections?.some(section => section.title === "Take note");
  if (result.status === 0) output.firstChild.after(trustNote(about.inputs), ...hasNotes ? [copyOf("#notes-pointer")] : []);
  $("#result").replaceChildren(output, ...output.textContent.includes(" --") ? [copyOf("#options-note")] : [],
    ...result.rows ? [rowsCard(result.rows)] : [], reportCard(result, about));
  $("#result-actions").replaceChildren(...buttons);
  $("#verdict").focus({preventScroll: true});
  $("#run").scrollIntoView();
}

function clearResult() {
  $("#result").replaceChildren();
  $("#result-actions").replaceChildren();
}
