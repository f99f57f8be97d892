//! An eksctl `ClusterConfig` in, one CloudFormation stack for each managed nodegroup out.

pub mod lookup;
