/** Unity's output for `count` tests, of which those in `failing` fail. */
export function unityOutput(count: number, failing: number[] = []): string {
  const lines = Array.from({ length: count }, (_, index) => {
    const result = failing.includes(index) ? `FAIL: Expected ${index} Was 0` : "PASS";
    return `test/test_main.c:${10 + index}:test_case_${index}:${result}\r\n`;
  });
  const verdict = failing.length > 0 ? "FAIL" : "OK";
  return `${lines.join("")}\r\n${"-".repeat(23)}\r\n${count} Tests ${failing.length} Failures 0 Ignored \r\n${verdict}\r\n`;
}
