import type { BenchOptions } from "../../bench/options.ts";
import { projectFolder } from "../../bench/places.ts";
import { indented, printLines, reportForPerson } from "../output.ts";
import { type Check, clients, configuration, installation, ports, profiles, toolchains } from "./checks.ts";
import type { Finding } from "./finding.ts";
import { debugPrograms, probes, usableConfig } from "./probe-checks.ts";

const LEVEL_WIDTH = 9;

async function findingsOf(check: Check): Promise<Finding[]> {
  try {
    return await check();
  } catch (error) {
    const { message, hint } = reportForPerson(error);
    return [{ level: "problem", text: message, remedy: hint }];
  }
}

function shown({ level, text, remedy }: Finding): string {
  const lines = indented(remedy ? `${text}\n${remedy}` : text, LEVEL_WIDTH).trimStart();
  return indented(level.padEnd(LEVEL_WIDTH) + lines);
}

/** `benchwire doctor`. Sets exit code 1 if there is a problem. Opens no port and writes no file. */
export async function doctor(options: BenchOptions): Promise<void> {
  const project = projectFolder(options.project);
  const config = usableConfig(options);
  const sections: Record<string, Check[]> = {
    Installation: [installation],
    Configuration: [() => configuration(project, options), () => profiles(options)],
    Ports: [ports],
    "Probes and emulators": [() => probes(config), () => debugPrograms(config, project, options)],
    Toolchains: [() => toolchains(project, options)],
    Clients: [() => clients(project)],
  };
  let problems = 0;
  for (const [title, checks] of Object.entries(sections)) {
    const findings = (await Promise.all(checks.map(findingsOf))).flat();
    problems += findings.filter(({ level }) => level === "problem").length;
    printLines(title, ...findings.map(shown), "");
  }
  printLines(problems === 0 ? "No problems found." : `${problems} ${problems === 1 ? "problem" : "problems"} found.`);
  if (problems > 0) process.exitCode = 1;
}
