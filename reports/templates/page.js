// A section's form hides the items that lack its tag, or any word of its search.
for (const form of document.querySelectorAll("form.filters")) {
  const items = [...form.closest("section").querySelectorAll("[data-tags]")];
  const texts = items.map((item) => (item.dataset.text ?? item.textContent).toLowerCase());
  const apply = () => {
    const words = form.querySelector("[type=search]").value.toLowerCase().split(/\s+/);
    const tag = new FormData(form).get("tag");
    items.forEach((item, index) => {
      const isTagged = !tag || item.dataset.tags === tag;
      item.hidden = !(isTagged && words.every((word) => texts[index].includes(word)));
    });
    const shown = items.filter((item) => !item.hidden).length;
    form.querySelector("output").value = shown < items.length ? `${shown} of ${items.length}` : "";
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
