// A section's form hides the items that lack its tag, or any word of its search.
for (const form of document.querySelectorAll("form.filters")) {
  const items = [...form.closest("section").querySelectorAll("[data-tag]")];
  const texts = items.map((item) => (item.dataset.text ?? item.textContent).toLowerCase());
  const most = Number(form.dataset.most || Infinity);
  const apply = () => {
    const words = form.querySelector("[type=search]").value.toLowerCase().split(/\s+/);
    const tag = new FormData(form).get("tag");
    let matches = 0;
    items.forEach((item, index) => {
      const isTagged = !tag || item.dataset.tag === tag;
      const isMatch = isTagged && words.every((word) => texts[index].includes(word));
      item.toggleAttribute("hidden", !isMatch || ++matches > most);
    });
    const count = matches < items.length ? `${matches} of ${items.length}` : "";
    form.querySelector("output").value =
      matches > most ? `The first ${most} of ${matches}. Search to see the others.` : count;
  };
  form.addEventListener("input", apply);
  form.addEventListener("submit", (event) => event.preventDefault());
  // Going back to the page restores the form, and fires no input event.
  addEventListener("pageshow", apply);
}

// A page served over plain HTTP has no clipboard, so the text is selected as well.
for (const button of document.querySelectorAll(".copyable button")) {
  button.addEventListener("click", async () => {
    const source = button.nextElementSibling;
    getSelection().selectAllChildren(source);
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}
