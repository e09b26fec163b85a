"use strict";

const getById = (id) => document.getElementById(id);
const data = JSON.parse(getById("data").textContent);

// Strings among the children become text nodes, so nothing from a paper is ever parsed as HTML.
function makeElement(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function makeTextLine(className, label, ...children) {
  return makeElement("div", `line ${className}`, makeElement("span", "label", label), makeElement("span", "text", ...children));
}

function formatCount(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

// Add a tab button for each item, labeled with its name, and select the first.
function addTabs(parent, items, show) {
  const tabs = items.map((item) => {
    const tab = makeElement("button", "", item.name);
    tab.onclick = () => {
      for (const other of tabs) other.setAttribute("aria-pressed", other === tab);
      show(item);
    };
    parent.append(tab, " ");
    return tab;
  });
  tabs[0]?.click();
}
