import * as pulumi from "@pulumi/pulumi";
import * as cks from "pulumi-cks";

const config = new pulumi.Config();

// From CloudStack 4.21 the autoscaler works only while every pool is on one offering.
const offering = "cks-2x4";

const cluster = new cks.Cluster("elastic", {
  zone: "zone-1",
  kubernetesVersion: "1.33.1",
  keypair: "ops",
  controlPlane: { offering },
  // No `size`: whatever the autoscaler does within the bounds is not drift.
  workers: { offering, autoscaling: { min: config.getNumber("min") ?? 1, max: config.getNumber("max") ?? 4 } },
  // So that `pulumi destroy` can clean up. Leave it on in production.
  deletionProtection: false,
});

export const clusterId = cluster.id;
export const kubeconfig = cluster.kubeconfig;
export const status = cluster.status;
