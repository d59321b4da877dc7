// Reads panels with Prometheus's answers to their queries, and prints what Grafana would show.
// The transformations, overrides, units, mappings and reducers are those of @grafana/data.

const grafana = require("@grafana/data");
const { lastValueFrom } = require("rxjs");

globalThis.window = {};
globalThis.navigator ??= { language: "en-US", languages: ["en-US"] };

const theme = grafana.createTheme();
const transformers = new Map(Object.values(grafana.standardTransformers).map((t) => [t.id, t]));
grafana.standardTransformersRegistry.setInit(() =>
  [...transformers].map(([id, t]) => ({ id, name: id, transformation: async () => t })),
);
const units = new Set(grafana.getValueFormats().flatMap((kind) => kind.submenu.map((u) => u.value)));
const fieldConfigRegistry = new grafana.FieldConfigOptionsRegistry(() =>
  ["unit", "decimals", "min", "noValue", "color", "thresholds", "mappings", "links"].map((id) => ({
    id,
    name: id,
    path: id,
    process: grafana.identityOverrideProcessor,
    shouldApply: () => true,
  })),
);

// Grafana would skip an unknown transformation, and print an unknown unit as a suffix.
function checkNames({ title, transformations, fieldConfig }) {
  for (const { id } of transformations) {
    if (!transformers.has(id)) throw new Error(`${title}: unknown transformation ${id}`);
  }
  const overridden = fieldConfig.overrides.flatMap((o) => o.properties).filter((p) => p.id === "unit");
  for (const unit of [fieldConfig.defaults.unit, ...overridden.map((p) => p.value)]) {
    if (unit && !units.has(unit) && !unit.startsWith("suffix:")) {
      throw new Error(`${title}: unknown unit ${unit}`);
    }
  }
}

// As the Prometheus data source builds them. A query with an empty answer still gives a frame.
function toFrames(targets, answers) {
  const time = (series) => ({ name: "Time", type: "time", values: series.map((s) => s.value[0] * 1000) });
  const numbers = (series) => ({ type: "number", values: series.map((s) => Number(s.value[1])) });
  const frames = targets.flatMap(({ refId, format, legendFormat }) => {
    const series = answers[refId];
    if (format === "table") {
      const labels = [...new Set(series.flatMap((s) => Object.keys(s.metric).sort()))].map((name) => ({
        name,
        type: "string",
        values: series.map((s) => s.metric[name] ?? ""),
      }));
      const name = targets.length > 1 ? `Value #${refId}` : "Value";
      return { refId, fields: [time(series), ...labels, { name, ...numbers(series) }] };
    }
    if (series.length === 0) return { refId, fields: [] };
    return series.map((one) => {
      const displayNameFromDS = legendFormat.replace(/{{(\w+)}}/g, (_, label) => one.metric[label] ?? "");
      const value = { name: "Value", labels: one.metric, config: { displayNameFromDS } };
      return { refId, fields: [time([one]), { ...value, ...numbers([one]) }] };
    });
  });
  return frames.map(grafana.createDataFrame);
}

// Fills in the part of a link that comes from its row.
function replaceVariables(text, scope) {
  return text.replace(/\${__data\.fields\.(\w+):percentencode}/g, (_, name) => {
    const { frame, rowIndex } = scope.__dataContext.value;
    const cell = grafana.getFieldDisplayValuesProxy({ frame, rowIndex })[name];
    if (!cell) throw new Error(`a link needs the column ${name}`);
    return encodeURIComponent(cell);
  });
}

async function prepare(panel, answers) {
  checkNames(panel);
  const frames = toFrames(panel.targets, answers);
  const data = await lastValueFrom(grafana.transformDataFrame(panel.transformations, frames));
  const { fieldConfig } = panel;
  return grafana.applyFieldOverrides({ data, fieldConfig, fieldConfigRegistry, replaceVariables, theme });
}

function toCell(value, link) {
  const { getColorByName } = theme.visualization;
  const names = ["green", "yellow", "orange", "red", "blue", "purple"];
  const color = names.find((name) => getColorByName(name).toLowerCase() === value.color?.toLowerCase());
  return { text: grafana.formattedValueToString(value), color, link };
}

function toRows({ title, options }, frames) {
  if (frames.length !== 1) throw new Error(`${title}: ${frames.length} tables instead of one`);
  const [frame] = frames;
  if (frame.length === 0) return [];
  const heading = (field) => grafana.getFieldDisplayName(field, frame);
  const [{ displayName, desc }] = options.sortBy;
  const sortColumn = frame.fields.findIndex((field) => heading(field) === displayName);
  const index = { name: "row", type: "number", config: {}, values: [...Array(frame.length).keys()] };
  const sorted = grafana.sortDataFrame({ ...frame, fields: [index, frame.fields[sortColumn]] }, 1, desc);
  const cell = (field, row) =>
    toCell(field.display(field.values[row]), field.getLinks({ valueRowIndex: row })[0]?.href);
  return sorted.fields[0].values.map((row) =>
    Object.fromEntries(frame.fields.map((field) => [heading(field), cell(field, row)])),
  );
}

function toTiles({ fieldConfig, options }, data) {
  const reduceOptions = options.reduceOptions ?? { calcs: ["lastNotNull"] };
  const tiles = grafana.getFieldDisplayValues({ data, fieldConfig, reduceOptions, replaceVariables, theme });
  return [Object.fromEntries(tiles.map(({ display }) => [display.title ?? "", toCell(display)]))];
}

async function main() {
  const shown = {};
  for (const { panel, answers } of JSON.parse(require("node:fs").readFileSync(0, "utf8"))) {
    const frames = await prepare(panel, answers);
    shown[panel.title] = (panel.type === "table" ? toRows : toTiles)(panel, frames);
  }
  process.stdout.write(JSON.stringify(shown));
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
