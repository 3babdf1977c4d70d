<?xml version="1.0" encoding="UTF-8"?>
<!--
  The most frequent values in a set of files with one value a line. Each source
  keeps a counting sample and sends a summary of it to be merged.
-->
<application name="count-samps">
  <setting name="input"/>                      <!-- the files: a URL, a path or a glob -->
  <setting name="top" default="10"/>           <!-- how many values to report -->
  <setting name="summary" default="adaptive"/> <!-- how many values each source sends -->
  <setting name="rate"/>                       <!-- bytes a second at each source, as if it were live -->
  <setting name="deadline"/>                   <!-- or the time in which to finish -->
  <setting name="link"/>                       <!-- bytes a second from each source to the merge -->
  <setting name="sources" default="4"/>
  <setting name="footprint" default="250000"/> <!-- how many values each source remembers -->

  <node name="site"/>

  <dataset name="values" url="${input}" rate="${rate}" deadline="${deadline}"/>

  <stage name="count" builtin="count" copies="${sources}" node="site">
    <input from="values"/>
    <set name="footprint" value="${footprint}"/>
    <parameter name="summary" min="1" max="${footprint}" initial="100" value="${summary}" relieves="downstream"/>
  </stage>

  <stage name="merge" builtin="merge">
    <input from="count" link="${link}"/>
    <set name="top" value="${top}"/>
  </stage>
</application>
