import fc from "fast-check";
import { expect, test } from "vitest";
import { SampleParser } from "../../../src/telemetry/sample-parser.ts";

function parse(...lines) {
  const samples = [];
  const parser = new SampleParser(({ readings }) =>
    samples.push(Object.fromEntries(readings.map(({ name, value }) => [name, value]))),
  );
  for (const line of lines) parser.push(line, 0);
  return samples;
}

/** The fields of lines that keep returning, read a second time by what the first showed, as `telemetry` does. */
function recurring(text: string) {
  const lines = Array(4).fill(text.split("\n")).flat();
  const first = new SampleParser(() => {});
  for (const line of lines) first.push(line, 0);
  const fields = {};
  const second = new SampleParser(({ readings }) => {
    for (const { name, value } of readings) fields[name] = value;
  }, first.survey.layout);
  for (const line of lines) second.push(line, 0);
  return { fields, unread: second.survey.unread.map(({ example }) => example) };
}

const BODIES = [
  '{"temp":23.5,"hum":-4}',
  '{ "temp": 2.35e1, "hum": "-4", "state": "run" }',
  "{'temp': 23.5, 'hum': -4,}",
  "{temp:23.5, hum:-4}",
  "temp=23.5 hum=-4",
  "temp=23.5,hum=-4",
  "temp = 23.5; hum = -4",
  'DATA temp=23.5C state=run hum=-4% ip=10.0.0.1 msg="a b=1"',
  "temp:23.5,hum:-4",
  "temp:23.5\thum:-4",
  "temp:23.5 hum:-4",
  "temp : 23.5 °C | hum:\t-4 %",
  "state: RUN temp: +23.5 hum: −4",
];
const PREFIXES = [
  "",
  "\ufeff",
  ">",
  "I (312) pid: ",
  "[00:00:05.373,000] <inf> main: ",
  "uart:~$ [00:00:05.373,000] <dbg> main: loop: ",
  "[  1042][I][main.cpp:20] loop(): ",
  "[   12.345678] ",
  "14:05:09.123 -> ",
  "2026-01-31T14:05:09Z INFO ",
  "sensor: ",
];

test.each(PREFIXES)("every form reads the same after %j", (prefix) => {
  for (const body of BODIES) expect(parse(prefix + body), body).toEqual([{ temp: 23.5, hum: -4 }]);
});

test.each([
  ['{"a":{"b":1,"c":[2,3]},"on":true}', { "a.b": 1, "a.c.0": 2, "a.c.1": 3, on: 1 }],
  ['{"a":nan,"b":null,"c":-inf,"d":1}', { a: NaN, b: NaN, c: NaN, d: 1 }],
  ["a:ovf,b:nan,c:1", { a: NaN, b: NaN, c: 1 }],
  ["Label 1:10\tLabel 2:20", { "Label 1": 10, "Label 2": 20 }],
  ["Air temp: 20 C, Wind (m/s): 3", { "Air temp": 20, "Wind (m/s)": 3 }],
  ["adc=0x1F acc=1.5,-2,3", { adc: 31, "acc.0": 1.5, "acc.1": -2, "acc.2": 3 }],
  ["a=23,5 b=1,234.5 c=1.234,5", { a: NaN, b: NaN, c: NaN }],
  ["a=101 325 b=2 c=3", { a: NaN, b: 2, c: 3 }],
])("%s", (line, sample) => expect(parse(line)).toEqual([sample]));

test.each([
  "I (20) boot: ESP-IDF v5.1.2 2nd stage bootloader",
  "sensor read failed, retry=3",
  "wifi: connected to the access point, channel: 6",
  "version=1.2.3",
  "time: 12:30:01",
  "SP 24.5",
  'mp":23.5,"imu":{"x":1}}',
  '{"temp":23.5,"hu{"temp":24}',
  '{"temp":23,5,"hum":4}',
  "{temp:23.5,hum:4",
])("%s is no sample", (line) => expect(parse(line, line)).toEqual([]));

test.each([" ", "\t", ",", ", ", ";", ",\t"])("bare numbers separated by %j", (separator) => {
  const rows = [`1${separator}-2.5`, `3${separator}4`];
  expect(parse("sensor ready", ...rows)[0]).toEqual({ "value 1": 1, "value 2": -2.5 });
  for (const header of [`in${separator}out`, `in:${separator}out:`])
    expect(parse(header, "", rows[0], "retrying, wait", "42", rows[1])).toEqual([
      { in: 1, out: -2.5 },
      { in: 3, out: 4 },
    ]);
});

test("a cut first row does not shift the columns, and a decimal comma does not split one", () => {
  expect(parse("5,6", "1,2,3", "4,,6").map(Object.values)).toEqual([
    [1, 2, 3],
    [4, NaN, 6],
  ]);
  expect(parse("a;b", "1,5;2")).toEqual([{ a: NaN, b: 2 }]);
  expect(parse("a,b,c", "1,2,")).toEqual([{ a: 1, b: 2, c: NaN }]);
  expect(parse("Label 1:", "10")).toEqual([{ "Label 1": 10 }]);
});

test.each(["101 325", "101\u202f325", "101'325.5"])("%s in digit groups counts as invalid, in every form", (pa) => {
  for (const lines of [["t;pa;v", `1;${pa};2`], [`t=1 pa=${pa} v=2`], [`{"t":1,"pa":"${pa}","v":2}`]])
    expect(parse(...lines), lines.join()).toEqual([{ t: 1, pa: NaN, v: 2 }]);
});

test("under a header, a row may hold units and a word", () => {
  expect(parse("t,temp,state", "1,23.5 C,RUN", "ERR,5,6", "2,n/a,OFF")).toEqual([
    { t: 1, temp: 23.5 },
    { t: 2, temp: NaN },
  ]);
});

test("any numbers come back exactly in every form, and no text throws", () => {
  const number = fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0);
  fc.assert(
    fc.property(number, number, fc.string({ unit: "binary" }), (a, b, junk) => {
      const lines = [JSON.stringify({ a, b }), `a=${a} b=${b}`, `a:${a},b:${b}`, "a\tb", `${a}\t${b}`];
      expect(parse(...lines, junk).slice(0, 4)).toEqual(Array(4).fill({ a, b }));
    }),
  );
});

test.each([
  ["Air = 21.5 *C\nBaro = 991 hPa\nApprox. Altitude = 12.5 m", { Air: 21.5, Baro: 991, "Approx. Altitude": 12.5 }],
  ["Gas = 12 KOhms\nWeight = 3 stone\nHumidity: 40% rH", { Gas: 12, Weight: 3, Humidity: 40 }],
  ["Temp *C = 21.5\t\tHum. % = 40", { "Temp *C": 21.5, "Hum. %": 40 }],
  ["Ambient = 21.5*C\tObject = 22*C", { Ambient: 21.5, Object: 22 }],
  [
    "Humidity: 40.00%  Temperature: 21.50°C 70.70°F  Heat index: 20.90°C",
    { Humidity: 40, Temperature: 21.5, "Temperature (°F)": 70.7, "Heat index": 20.9 },
  ],
  ["AIN0: 1234  0.23V", { AIN0: 1234, "AIN0 (V)": 0.23 }],
  ["Temperature for the device 1 (index 0) is: 21.50", { "Temperature for the device 1 (index 0) is": 21.5 }],
  ["Reading a measurement... Distance (mm): 123", { "Distance (mm)": 123 }],
  ["\t\tTemperature 24.5 deg C\nTVOC 4 ppb\teCO2 400 ppm", { Temperature: 24.5, TVOC: 4, eCO2: 400 }],
  ["CO2[400] tVOC[4]", { CO2: 400, tVOC: 4 }],
  ["a/g:\t1\t-2\nypr\t3.5\t4", { "a/g.0": 1, "a/g.1": -2, "ypr.0": 3.5, "ypr.1": 4 }],
  [
    "Gravity (m/s^2): (0.1, None, 9.8)",
    { "Gravity (m/s^2).0": 0.1, "Gravity (m/s^2).1": NaN, "Gravity (m/s^2).2": 9.8 },
  ],
  ["(0.1, -2, 9.8)", { "value 1": 0.1, "value 2": -2, "value 3": 9.8 }],
  ["IMU,1,2.5", { "IMU.0": 1, "IMU.1": 2.5 }],
  ["(21.5,)", { "value 1": 21.5 }],
  ["[1, 2]", { "value 1": 1, "value 2": 2 }],
  ["('21.5C', '991.2hPa')", { "value 1": 21.5, "value 2": 991.2 }],
  ["acceleration(x=1.5, y=2)", { x: 1.5, y: 2 }],
  ["2025/1/31 9:05:00, temp=21.5\n31.01.2025 12:00:00,hum:40", { temp: 21.5, hum: 40 }],
])("a library's wording: %j", (text, fields) => expect(recurring(text)).toEqual({ fields, unread: [] }));

test.each([
  ["Accel X: 1, Y: 2 m/s^2\nGyro X: 3, Y: 4 rad/s", ["Accel X", "Accel Y", "Gyro X", "Gyro Y"]],
  ["\t\tAccel X: 1 \tY: 2 m/s^2 \tGyro X: 3 \tY: 4 radians/s", ["Accel X", "Accel Y", "Gyro X", "Gyro Y"]],
  ["Accel: X:1, Y: 2\nGyro X:3, Y: 4", ["X", "Y", "Gyro X", "Gyro Y"]],
  ["Accl:\tx= 1 |\ty= 2\nGyro:\tx= 3 |\ty= 4", ["Accl x", "Accl y", "Gyro x", "Gyro y"]],
  ["Accel:\n X = 1\n Y = 2\nGyro:\n X = 3\n Y = 4", ["Accel X", "Accel Y", "Gyro X", "Gyro Y"]],
  ["In temp: 1, hum: 2\nOut temp: 3, hum: 4", ["In temp", "In hum", "Out temp", "Out hum"]],
  ["Sensor 1: t=1 h=2\nSensor 2: t=3 h=4", ["Sensor 1 t", "Sensor 1 h", "Sensor 2 t", "Sensor 2 h"]],
  ["I (5) bme: t=1 p=2\nI (6) sht: t=3 h=4", ["bme t", "p", "sht t", "h"]],
  ['{"sensor":"in","t":1,"h":2}\n{"sensor":"out","t":3,"h":4}', ["in t", "in h", "out t", "out h"]],
])("two sensors keep their fields apart: %j", (text, names) => {
  expect(recurring(text).fields).toEqual(Object.fromEntries(names.map((name, index) => [name, index + 1])));
});

test("a state or a counter before a name splits no field", () => {
  const states = `${"heating: temp=20\n".repeat(5)}${"cooling: temp=20\n".repeat(5)}`;
  const counted = Array.from({ length: 30 }, (_, index) => `Sample ${index}: temp=20`).join("\n");
  for (const text of [states, counted]) expect(recurring(text).fields).toEqual({ temp: 20 });
});

test.each([
  [">temp:21.5§C", [{ temp: 21.5 }]],
  [">temp:21.5|g", [{ temp: 21.5 }]],
  [">temp,oven:5000:21.5§°C|np", [{ temp: 21.5, timestamp: 5 }]],
  [
    ">temp:1000:1;2000:2",
    [
      { temp: 1, timestamp: 1 },
      { temp: 2, timestamp: 2 },
    ],
  ],
  [">path:1:2:3000|xy,np", [{ "path.x": 1, "path.y": 2, timestamp: 3 }]],
  [">3D|box:S:cube:P::2::W:5", [{ "box.position.y": 2 }]],
  [">state:5000:12|t", []],
  [">5000:motor 2 started", []],
])("Teleplot's %s", (line, samples) => expect(parse(line)).toEqual(samples));

test.each([
  ["when", "2025-01-31 12:00:05"],
  ["when", "2025/1/31 12:0:5"],
  ["when", "01/31/2025 12:00:05"],
  ["when", "31.01.2025 12:00:05"],
  ["day,when", "2025-01-31,12:00:05"],
])("a row dated %s = %s", (header, date) => {
  const when = new Date(2025, 0, 31, 12, 0, 5).getTime() / 1000;
  expect(parse(`${header},temp,hum`, `${date},21.5 C,40`)).toMatchObject([{ when, temp: 21.5, hum: 40 }]);
});

test.each(["$SENS,12,34*5A", "$X,1,2*AB", "sent 3 of 4", '{"temp":23,5}'])(
  "%s recurs and is not understood",
  (line) => {
    expect(recurring(line)).toEqual({ fields: {}, unread: [line] });
  },
);
