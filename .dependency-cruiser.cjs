// Lowest first. A folder imports only from itself and from the rows above it.
const layers = [
  ["base"],
  ["journal"],
  ["text"],
  ["crash", "protocol"],
  ["transport"],
  ["devices", "symbols"],
  ["guard"],
  ["connection", "firmware"],
  ["board"],
  ["debug", "transfer", "telemetry", "steps/record"],
  ["testing"],
  ["tools"],
  ["dialects", "steps/replay"],
  ["bench"],
  ["ipc"],
  ["mcp", "web", "api"],
  ["cli"],
];

const downOnly = layers.flatMap((row, height) =>
  row.map((folder) => ({
    name: `${folder}-imports-down`,
    severity: "error",
    from: { path: `^src/${folder}/` },
    to: { path: "^src/", pathNot: `^src/(${[folder, ...layers.slice(0, height).flat()].join("|")})/` },
  })),
);

module.exports = {
  forbidden: [
    ...downOnly,
    { name: "no-cycles", severity: "error", from: {}, to: { circular: true } },
    {
      name: "every-folder-has-a-layer",
      severity: "error",
      from: { path: "^src/", pathNot: `^src/(${layers.flat().join("|")})/` },
      to: {},
    },
    {
      name: "a-dialect-loads-only-when-chosen",
      severity: "error",
      from: { path: "^(src/dialects/[^/]+/|src/.*)" },
      to: { path: "^src/dialects/[^/]+/", pathNot: "^$1", dynamic: false },
    },
    {
      name: "only-mcp-knows-the-sdk",
      severity: "error",
      from: { pathNot: "^src/mcp/" },
      to: { path: "@modelcontextprotocol" },
    },
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default"] },
  },
};
