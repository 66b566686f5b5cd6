import { expect, test } from "vitest";
import { nmeaParser } from "../../../src/protocol/parsers/nmea.ts";

const AT = "4800.0000,N,01100.0000,E";

test.each([
  [`GPGGA,120000.00,${AT},1,2,60.0,100.0,M,,M,,`, true],
  [`GPGGA,120000.00,${AT},,2,60.0,100.0,M,,M,,`, false],
  [`GPGGA,120000.00,${AT},00,2,60.0,100.0,M,,M,,`, false],
  [`GPGGA,120000.00,${AT}`, false],
  [`GPRMC,120000.00,A,${AT},0.0,0.0,010126,,`, true],
  [`GPRMC,120000.00,,${AT},0.0,0.0,010126,,`, false],
  [`GPRMC,120000.00,A,${AT},0.0,0.0,010126,,,N`, false],
  [`GPGLL,${AT},120000.00,A,D`, true],
  [`GPGLL,${AT},120000.00,,`, false],
  [`GPGLL,${AT},120000.00,A,N`, false],
  [`GNGNS,120000.00,${AT},NA,9`, true],
  [`GNGNS,120000.00,${AT},,9`, false],
])("%s has fix %s", (sentence, fix) => {
  expect(nmeaParser().parse(Buffer.from(`$${sentence}`), undefined).fix).toBe(fix);
});
