import type { Framework } from "../suite.ts";
import { cpputest } from "./cpputest.ts";
import { googletest } from "./googletest.ts";
import { tap } from "./tap.ts";
import { unity } from "./unity.ts";
import { ztest } from "./ztest.ts";

export const FRAMEWORKS: Record<string, Framework> = {
  Unity: unity,
  ztest,
  CppUTest: cpputest,
  GoogleTest: googletest,
  TAP: tap,
};
