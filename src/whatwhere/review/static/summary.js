// The dialog with the counts so far, from which they are exported.

import { byId, count, element, option, swatch } from "./dom.js";
import * as server from "./server.js";
import { colourOf, inTurn, page } from "./state.js";

function tell(lines, isError = false) {
  byId("exported").replaceChildren(...lines.map((line) => element("p", {}, line)));
  byId("exported").classList.toggle("error", isError);
}

byId("open-summary").onclick = () => inTurn(async () => {
  const { counts, formats } = await server.summary();
  byId("counts").replaceChildren(...counts.map(({ label, checked, unchecked }) =>
    element("tr", {}, element("th", {}, swatch(colourOf(label)), ` ${label}`),
      ...[checked, unchecked, checked + unchecked].map((number) => element("td", {}, count(number))))));
  if (!byId("format").length) byId("format").append(...formats.map((name) => option(name, name)));
  tell(page.drafts.size ? ["Edits that are not saved are neither counted nor exported."] : []);
  byId("summary").showModal();
});

byId("export").onsubmit = async (event) => {
  event.preventDefault();
  const { format, accepted, go } = event.target.elements;
  go.disabled = true;
  tell(["Exporting…"]);
  await server.exportAs(format.value, accepted.checked).then(({ lines }) => tell(lines), (error) => tell([error.message], true));
  go.disabled = false;
};
