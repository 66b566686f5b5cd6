export { checkPrompt, profileFields } from "../connection/port/change-settings.ts";
export { adoptDetectedBaud as detectedFields } from "../connection/port/detect-baud.ts";
