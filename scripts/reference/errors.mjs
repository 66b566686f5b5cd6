import ts from "typescript";
import { commentOn, tagOn } from "../source.mjs";
import { code, page, table } from "./markdown.mjs";

const INTRODUCTION = `Every error code, with its meaning and the next step.

An error has a stable \`code\`, a \`message\` that says what happened, and a \`hint\` for this very case. A timeout, a
crash and a failed build are results, not errors. Exit is the [exit code](commands.md#exit-codes) of a command.`;

export function errorsPage({ program }, { BenchError, exitCodeOfError }) {
  const row = (member) => {
    const name = member.name.text;
    return [code(name), commentOn(member), tagOn(member, "next"), exitCodeOfError(new BenchError(name, "", ""))];
  };
  const groups = program.getSourceFile("src/base/error-codes.ts").statements.filter(ts.isInterfaceDeclaration);
  return page(
    "Errors",
    INTRODUCTION,
    groups.map((group) => [
      `## ${commentOn(group)}`,
      table(["Code", "Meaning", "Next step", "Exit"], group.members.map(row)),
    ]),
  );
}
