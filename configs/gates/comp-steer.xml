<?xml version="1.0" encoding="UTF-8"?>
<!--
  Computational steering. A simulation's readings are sampled, sent to another
  node and analyzed, at the highest sampling that keeps up with the simulation.
-->
<application name="comp-steer" adaptation="${adaptation}">
  <setting name="rate" default="160"/>   <!-- bytes a second that the simulation produces -->
  <setting name="cost"/>                 <!-- the analysis's time for each byte, such as 10ms -->
  <setting name="link"/>                 <!-- bytes a second from the sampler to the analysis -->
  <setting name="start" default="0.13"/> <!-- the sampling to begin with -->
  <setting name="adaptation"/>           <!-- model, or queues for the paper's algorithm -->

  <node name="simulation"/>

  <stage name="simulate" builtin="simulate" node="simulation" rate="${rate}"/>

  <stage name="sample" builtin="sample">
    <input from="simulate"/>
    <parameter name="sampling" min="0.01" max="1" initial="${start}" relieves="downstream"/>
  </stage>

  <stage name="analyze" builtin="analyze">
    <input from="sample" link="${link}"/>
    <set name="cost" value="${cost}"/>
  </stage>
</application>
