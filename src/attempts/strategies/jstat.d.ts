/** The part of jStat that is used here. It has no types of its own. */
declare module "jstat" {
  const jStat: {
    mean(values: number[]): number;
    median(values: number[]): number;
    stdev(values: number[], ofSample: boolean): number;
    studentt: { inv(probability: number, degreesOfFreedom: number): number };
  };
  export default jStat;
}
