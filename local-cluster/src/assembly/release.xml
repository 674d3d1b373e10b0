<?xml version="1.0" encoding="UTF-8"?>
<assembly xmlns="http://maven.apache.org/ASSEMBLY/2.2.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
          xsi:schemaLocation="http://maven.apache.org/ASSEMBLY/2.2.0 https://maven.apache.org/xsd/assembly-2.2.0.xsd">
  <id>release</id>
  <formats>
    <format>tar.gz</format>
  </formats>

  <files>
    <file>
      <source>fedstream</source>
      <outputDirectory>bin</outputDirectory>
      <fileMode>0755</fileMode>
      <lineEnding>unix</lineEnding>
    </file>
    <file>
      <source>${project.build.directory}/${project.artifactId}-${project.version}.jar</source>
      <outputDirectory>lib</outputDirectory>
      <destName>fedstream.jar</destName>
      <fileMode>0644</fileMode>
    </file>
    <file>
      <source>../job/target/fedstream-job.jar</source>
      <fileMode>0644</fileMode>
    </file>
    <file>
      <source>${project.build.directory}/fedstream-trace.jar</source>
      <fileMode>0644</fileMode>
    </file>
    <file>
      <source>src/main/resources/io/fedstream/demo/digits-NOTICE.txt</source>
      <fileMode>0644</fileMode>
    </file>
  </files>

  <fileSets>
    <fileSet>
      <directory>${project.basedir}/..</directory>
      <outputDirectory/>
      <includes>
        <include>CONTRIBUTING.md</include>
        <include>LICENSE</include>
        <include>README.md</include>
        <include>docs/**</include>
      </includes>
      <fileMode>0644</fileMode>
      <directoryMode>0755</directoryMode>
    </fileSet>
  </fileSets>

  <dependencySets>
    <dependencySet>
      <outputDirectory>lib</outputDirectory>
      <useProjectArtifact>false</useProjectArtifact>
      <fileMode>0644</fileMode>
      <directoryMode>0755</directoryMode>
    </dependencySet>
  </dependencySets>
</assembly>
